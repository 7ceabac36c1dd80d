/* The results of probes, kept while a call or its region sees no change in the memory that steered them. */
#include "region.h"

enum { KERNLIFT_MOST_FINDINGS = 512 };

KERNLIFT_INTERNAL void kernlift_pose(const kernlift_run *run, kernlift_text *question, const char *kernel,
                                     kernlift_int items, int args, const kernlift_arg *arg)
{
    const kernlift_nest *nest = &run->nest;
    const kernlift_int head[] = {(kernlift_int)run->mark, (kernlift_int)kernel, items,
                                 nest->binding ? nest->binding->number : 0, nest->coincidences.count};
    /* A rehearsal may have zeros for arguments. It has no rows, and asks about those only for the estimate. */
    if (!run->is_real && !nest->has_rows && (!run->region || run->forecast.has_guessed || run->forecast.is_late))
        return;
    kernlift_append(question, head, sizeof head);
    for (kernlift_int i = 0; i < nest->windows.count && !nest->binding; i++) {
        const kernlift_window *window = &nest->windows.at[i];
        const kernlift_int bounds[] = {window->base, window->range.first, window->range.end};
        kernlift_append(question, bounds, sizeof bounds);
    }
    /* An abridged nest does not check these against the rows again. */
    for (kernlift_int i = 0; i < nest->stated_accesses && nest->has_rows && !nest->binding; i++) {
        const kernlift_box *box = &nest->accesses.at[i].box;
        const kernlift_int bounds[] = {nest->accesses.at[i].how, box->span.first, box->span.end, box->run, box->axes};
        kernlift_append(question, bounds, sizeof bounds);
        kernlift_append(question, box->axis, box->axes * KERNLIFT_SIZEOF(*box->axis));
    }
    for (int i = 0; i < args; i++) {
        const kernlift_array *array = arg[i].pointer;
        if (arg[i].kind == KERNLIFT_ARG_VALUE) {
            kernlift_append(question, arg[i].pointer, arg[i].bytes);
        } else if (arg[i].kind == KERNLIFT_ARG_ARRAY) {
            kernlift_append(question, &array->number, sizeof array->number);
        } else if (arg[i].kind == KERNLIFT_ARG_SCRATCH) {
            question->count = 0;
            return;
        }
    }
}

/* A real attempt forgets findings as it writes; a rehearsal must leave them. */
KERNLIFT_LOCAL int kernlift_answers(const kernlift_run *run, const kernlift_finding *finding,
                                    const kernlift_text *question)
{
    return finding->question.count == question->count &&
           __builtin_memcmp(finding->question.at, question->at, (kernlift_size_t)question->count) == 0 &&
           (run->is_real || (!kernlift_total_in(&run->ledger.written, &finding->steering) &&
                             !kernlift_total_in(&run->ledger.stored, &finding->steering)));
}

KERNLIFT_INTERNAL int kernlift_recall(kernlift_run *run, const kernlift_text *question)
{
    for (kernlift_int f = 0; question->count && f < run->findings->count; f++) {
        kernlift_finding *finding = &run->findings->at[f];
        if (!kernlift_answers(run, finding, question))
            continue;
        kernlift_bind_again(run, finding->binding);
        if (run->nest.has_rows)
            kernlift_learn_rows(run, question, ++finding->recalls);
        return 1;
    }
    return 0;
}

KERNLIFT_INTERNAL void kernlift_find_steering(const kernlift_nest *nest, kernlift_set *steering, int args,
                                              const kernlift_arg *arg)
{
    steering->count = 0;
    for (kernlift_int i = 0; i < nest->accesses.count; i++) {
        const kernlift_access *access = &nest->accesses.at[i];
        /* It may also read what the nest has written. */
        if (access->window < 0)
            continue;
        const kernlift_array *array = nest->windows.at[access->window].array, *outermost = array;
        while (outermost->table)
            outermost = outermost->table;
        for (int a = 0; a < args; a++)
            if (arg[a].kind == KERNLIFT_ARG_ARRAY && arg[a].pointer == outermost &&
                arg[a].bytes != KERNLIFT_UNREAD_ARRAY && (arg[a].bytes != KERNLIFT_UNREAD_ROWS || array->has_rows))
                kernlift_add(steering, access->box.span);
    }
}

KERNLIFT_INTERNAL void kernlift_free_finding(kernlift_finding *finding)
{
    kernlift_free(finding->question.at);
    kernlift_free(finding->steering.at);
    kernlift_hold_binding(&finding->binding, 0);
    *finding = (kernlift_finding){0};
}

KERNLIFT_LOCAL void kernlift_drop_finding(kernlift_findings *findings, kernlift_int index)
{
    kernlift_free_finding(&findings->at[index]);
    KERNLIFT_SPLICE(*findings, index, 1, 0);
}

KERNLIFT_INTERNAL void kernlift_remember(kernlift_run *run, kernlift_finding *finding)
{
    kernlift_nest *nest = &run->nest;
    if (!finding->binding || !kernlift_has_windows_of(nest, finding->binding))
        kernlift_hold_binding(&finding->binding, kernlift_new_binding(nest));
    /* The binding has the rows of all tables, whichever this probe has read. */
    for (kernlift_int i = 0; i < nest->windows.count; i++)
        if (nest->windows.at[i].array->has_rows)
            kernlift_add(&finding->steering, nest->windows.at[i].range);
    if (nest->has_rows) {
        kernlift_hold_binding(&nest->binding, finding->binding);
        kernlift_learn_rows(run, &finding->question, 0);
    }
    if (run->findings->count == KERNLIFT_MOST_FINDINGS)
        kernlift_drop_finding(run->findings, 0);
    finding->number = ++kernlift_the_device.serial;
    if (kernlift_is_going(&run->task) && KERNLIFT_PUSH(*run->findings, *finding))
        *finding = (kernlift_finding){0};
}

KERNLIFT_INTERNAL void kernlift_forget_findings(kernlift_findings *findings, kernlift_range changed)
{
    for (kernlift_int i = findings->count - 1; i >= 0; i--)
        if (kernlift_bytes(changed) == KERNLIFT_INT_MAX || kernlift_meets(&findings->at[i].steering, changed))
            kernlift_drop_finding(findings, i);
}

KERNLIFT_INTERNAL void kernlift_forget_newer_findings(kernlift_findings *findings, kernlift_int number,
                                                      const kernlift_set *changed)
{
    for (kernlift_int i = findings->count - 1; i >= 0 && findings->at[i].number > number; i--)
        if (kernlift_total_in(&findings->at[i].steering, changed))
            kernlift_drop_finding(findings, i);
}
