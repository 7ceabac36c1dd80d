/* The results of probes, kept while a region sees no change in the memory that steered them. */
#include "region.h"

enum { KERNLIFT_MOST_FINDINGS = 64 };

KERNLIFT_INTERNAL void kernlift_pose(const kernlift_run *run, kernlift_text *question, const char *kernel,
                                     kernlift_int items, int args, const kernlift_arg *arg)
{
    const kernlift_int head[] = {(kernlift_int)run->mark, (kernlift_int)kernel, items};
    /* A rehearsal has no rows, and may have zeros for arguments. */
    if (!run->region || (!run->is_real && (run->nest.has_rows || run->forecast.has_guessed || run->forecast.is_late)))
        return;
    kernlift_append(question, head, sizeof head);
    for (kernlift_int i = 0; i < run->nest.windows.count; i++) {
        const kernlift_window *window = &run->nest.windows.at[i];
        const kernlift_int bounds[] = {window->base, window->range.first, window->range.end};
        kernlift_append(question, bounds, sizeof bounds);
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
    kernlift_nest *nest = &run->nest;
    for (kernlift_int f = 0; question->count && f < run->region->findings.count; f++) {
        const kernlift_finding *finding = &run->region->findings.at[f];
        if (!kernlift_answers(run, finding, question) || !KERNLIFT_RESERVE(nest->windows, finding->windows.count))
            continue;
        nest->windows.count = finding->windows.count;
        for (kernlift_int i = 0; i < nest->windows.count; i++) {
            const kernlift_found_window *found = &finding->windows.at[i];
            nest->windows.at[i] = found->window;
            nest->windows.at[i].array = nest->arrays.at[found->array];
            nest->windows.at[i].array->probed_how |= found->probed_how;
        }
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
        if (access->window < 0 || !(access->how & KERNLIFT_READ))
            continue;
        const kernlift_array *outermost = nest->windows.at[access->window].array;
        while (outermost->table)
            outermost = outermost->table;
        for (int a = 0; a < args; a++)
            if (arg[a].kind == KERNLIFT_ARG_ARRAY && arg[a].pointer == outermost &&
                arg[a].bytes != KERNLIFT_UNREAD_ARRAY)
                kernlift_add(steering, access->box.span);
    }
}

KERNLIFT_INTERNAL void kernlift_free_finding(kernlift_finding *finding)
{
    kernlift_free(finding->question.at);
    kernlift_free(finding->steering.at);
    kernlift_free(finding->windows.at);
    *finding = (kernlift_finding){0};
}

KERNLIFT_LOCAL void kernlift_drop_finding(kernlift_region *region, kernlift_int index)
{
    kernlift_free_finding(&region->findings.at[index]);
    KERNLIFT_SPLICE(region->findings, index, 1, 0);
}

KERNLIFT_INTERNAL void kernlift_remember(kernlift_run *run, kernlift_finding *finding)
{
    kernlift_region *region = run->region;
    for (kernlift_int i = 0; i < run->nest.windows.count; i++) {
        const kernlift_window *window = &run->nest.windows.at[i];
        kernlift_found_window found = {*window, window->array->number, window->array->probed_how};
        (void)KERNLIFT_PUSH(finding->windows, found);
    }
    if (region->findings.count == KERNLIFT_MOST_FINDINGS)
        kernlift_drop_finding(region, 0);
    if (kernlift_is_going(&run->task) && KERNLIFT_PUSH(region->findings, *finding))
        *finding = (kernlift_finding){0};
}

KERNLIFT_INTERNAL void kernlift_forget_findings(kernlift_region *region, kernlift_range changed)
{
    for (kernlift_int i = region->findings.count - 1; i >= 0; i--)
        if (kernlift_bytes(changed) == KERNLIFT_INT_MAX || kernlift_meets(&region->findings.at[i].steering, changed))
            kernlift_drop_finding(region, i);
}
