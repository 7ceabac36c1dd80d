/* What probes have found of a nest's windows, and the short way to bind them again.
 *
 * A nest with pointer tables has a window for each row, and checking, copying and translating them all takes longer
 * than most kernels. So a binding that is used again keeps its translated tables in the heap. For as long as the ledger
 * gives up none of its rows, a nest can then be *abridged*: it has only its arrays' own windows. */
#include "region.h"

KERNLIFT_INTERNAL kernlift_binding *kernlift_new_binding(const kernlift_nest *nest)
{
    kernlift_binding *binding = kernlift_allocate(KERNLIFT_SIZEOF(*binding));
    if (!binding || !KERNLIFT_RESERVE(binding->windows, nest->windows.count)) {
        kernlift_free(binding);
        return 0;
    }
    for (kernlift_int i = 0; i < nest->windows.count; i++) {
        const kernlift_window *window = &nest->windows.at[i];
        binding->windows.at[i] = (kernlift_found_window){*window, window->array->number, window->array->probed_how};
    }
    binding->windows.count = nest->windows.count;
    binding->number = ++kernlift_the_device.serial;
    return binding;
}

KERNLIFT_INTERNAL void kernlift_hold_binding(kernlift_binding **holder, kernlift_binding *binding)
{
    kernlift_binding *old = *holder;
    if ((*holder = binding))
        binding->holders++;
    if (!old || --old->holders)
        return;
    kernlift_free(old->windows.at);
    kernlift_free(old->written.at);
    kernlift_free(old->written_spans.at);
    kernlift_free(old);
}

KERNLIFT_INTERNAL int kernlift_has_windows_of(const kernlift_nest *nest, const kernlift_binding *binding)
{
    kernlift_int i = 0;
    while (i < binding->windows.count && binding->windows.count == nest->windows.count &&
           nest->windows.at[i].range.first == binding->windows.at[i].window.range.first &&
           nest->windows.at[i].range.end == binding->windows.at[i].window.range.end)
        i++;
    return i == nest->windows.count;
}

KERNLIFT_LOCAL void kernlift_take_windows(kernlift_nest *nest, const kernlift_binding *binding, kernlift_int count)
{
    if (!KERNLIFT_RESERVE(nest->windows, count))
        return;
    nest->windows.count = count;
    for (kernlift_int i = 0; i < count; i++) {
        const kernlift_found_window *found = &binding->windows.at[i];
        nest->windows.at[i] = found->window;
        nest->windows.at[i].array = nest->arrays.at[found->array];
        nest->windows.at[i].array->probed_how |= found->probed_how;
    }
}

KERNLIFT_LOCAL int kernlift_is_settled(const kernlift_ledger *ledger, const kernlift_binding *binding)
{
    return binding->era && binding->era == ledger->era;
}

KERNLIFT_INTERNAL int kernlift_bind_again(kernlift_run *run, kernlift_binding *binding)
{
    kernlift_nest *nest = &run->nest;
    if (run->is_real && nest->has_rows)
        kernlift_hold_binding(&nest->binding, binding);
    nest->is_abridged = run->is_real && kernlift_is_settled(&run->ledger, binding);
    kernlift_take_windows(nest, binding, nest->is_abridged ? nest->array_count : binding->windows.count);
    if (!kernlift_bring(run) || !nest->is_abridged || kernlift_is_settled(&run->ledger, binding))
        return kernlift_is_going(&run->task);
    /* A plain array has moved some rows. */
    return kernlift_bind_again(run, binding);
}

KERNLIFT_INTERNAL void kernlift_leave_binding(kernlift_nest *nest)
{
    if (nest->is_abridged && nest->binding)
        kernlift_take_windows(nest, nest->binding, nest->binding->windows.count);
    nest->has_new_stores |= nest->is_abridged;
    nest->is_abridged = 0;
    kernlift_hold_binding(&nest->binding, 0);
}

/* The tables of bindings that are gone stay in the heap, so all together get a share of it. Verification
 * keeps none, since it must see each row that is written. */
KERNLIFT_INTERNAL int kernlift_find_place_for_tables(kernlift_run *run, kernlift_int bytes)
{
    kernlift_ledger *ledger = &run->ledger;
    kernlift_binding *binding = run->nest.binding;
    int has_place = binding && ledger->heap_number && binding->heap_number == ledger->heap_number;
    run->nest.tables_place = has_place ? binding->tables_place : ledger->heap_used;
    if (has_place)
        return 1;
    bytes = kernlift_aligned(bytes + KERNLIFT_ALIGNMENT - 1);
    if (!kernlift_reserve_heap(ledger, bytes))
        return 0;
    if (binding && !kernlift_verifying() && 2 * (ledger->kept_tables + bytes) <= ledger->heap_used + (4 << 20)) {
        ledger->heap_number = ledger->heap_number ? ledger->heap_number : ++kernlift_the_device.serial;
        binding->heap_number = ledger->heap_number;
        binding->tables_place = ledger->heap_used;
        ledger->heap_used += bytes;
        ledger->kept_tables += bytes;
    }
    return 1;
}

/* A table that is written changes its copy, so its nest is never abridged. */
KERNLIFT_INTERNAL void kernlift_settle_binding(kernlift_run *run)
{
    const kernlift_nest *nest = &run->nest;
    kernlift_ledger *ledger = &run->ledger;
    kernlift_binding *binding = nest->binding;
    if (!binding->heap_number || binding->heap_number != ledger->heap_number ||
        binding->tables_place != nest->tables_place)
        return;
    for (kernlift_int i = 0; i < nest->windows.count; i++) {
        const kernlift_window *window = &nest->windows.at[i];
        if (window->is_written && window->array->has_rows)
            return;
        binding->windows.at[i].window.position = window->position;
    }
    if (!binding->era) {
        kernlift_free(binding->written.at);
        binding->written = kernlift_rows_in_order(nest, 1);
        for (kernlift_int i = 0; i < binding->written.count; i++)
            kernlift_add_near(&binding->written_spans, binding->written.at[i], KERNLIFT_NEAR);
    }
    ledger->era = ledger->era ? ledger->era : ++kernlift_the_device.serial;
    binding->era = kernlift_is_going(&run->task) ? ledger->era : 0;
    binding->checked_findings = kernlift_the_device.serial;
}

/* The ledger has the rows as written already, and the findings of that time do not depend on them. */
KERNLIFT_INTERNAL int kernlift_rewrite_rows(kernlift_run *run)
{
    kernlift_binding *binding = run->nest.binding;
    kernlift_forget_newer_findings(run->findings, binding->checked_findings, &binding->written);
    binding->checked_findings = kernlift_the_device.serial;
    for (kernlift_int i = 0; i < binding->written_spans.count && run->ledger.is_resident; i++)
        if (!kernlift_journal_rewrite(&run->region->journal, &run->ledger, binding->written_spans.at[i]))
            return 0;
    return 1;
}

/* Inner tables are guessed to be as long as the outermost. */
KERNLIFT_LOCAL double kernlift_guess_rows(const kernlift_nest *nest, double items)
{
    double all = 0;
    for (kernlift_int i = 0; i < nest->array_count; i++) {
        const kernlift_array *array = nest->arrays.at[i];
        int depth = 0;
        for (; array->table && array->table->table; array = array->table)
            depth++;
        if (!array->table)
            continue;
        kernlift_range table = nest->windows.at[array->table->number].range;
        double length = kernlift_is_empty(table) ? kernlift_least(items, 1000)
                        : array->stride          ? (double)(kernlift_bytes(table) / array->stride)
                                                 : 1;
        double rows = length;
        while (depth--)
            rows = kernlift_least(rows * length, kernlift_greater(items, length));
        all += rows;
    }
    return all;
}

enum { KERNLIFT_EXPLORED_ROW_NS = 2500, KERNLIFT_RECALLED_ROW_NS = 300 };

/* Adds the question to the set, and says whether it was there. */
KERNLIFT_LOCAL int kernlift_is_repeated(kernlift_set *known, const kernlift_text *question)
{
    enum { most_known = 4096 };
    kernlift_int hash = (kernlift_int)(kernlift_hash(question->at, question->count) >> 2);
    int is_known = kernlift_meets(known, (kernlift_range){hash, hash + 1});
    if (known->count < most_known)
        kernlift_add(known, (kernlift_range){hash, hash + 1});
    return is_known && question->count;
}

KERNLIFT_INTERNAL int kernlift_foresee_rows(kernlift_run *run, const kernlift_text *question, kernlift_int items)
{
    kernlift_account *account = run->region ? &run->region->account : 0;
    double rows = kernlift_guess_rows(&run->nest, (double)items);
    int is_in_call = kernlift_is_repeated(&run->forecast.questions, question);
    if (!(account ? kernlift_is_repeated(&account->questions, question) : is_in_call)) {
        run->tally.binding_ns += rows * (KERNLIFT_EXPLORED_ROW_NS + KERNLIFT_RECALLED_ROW_NS);
        return 0;
    }
    /* A device that shares the host's memory keeps no tables from one call to the next. */
    if (!is_in_call)
        run->tally.kernel_ns +=
            rows * kernlift_greater(account->row_ns, run->sizes->share_memory ? KERNLIFT_RECALLED_ROW_NS : 0);
    return 1;
}

KERNLIFT_INTERNAL void kernlift_learn_rows(kernlift_run *run, const kernlift_text *question, kernlift_int recalls)
{
    kernlift_account *account = run->region ? &run->region->account : 0;
    if (!account || (recalls ? recalls < 2 : !kernlift_is_repeated(&account->explored, question)))
        return;
    double row_ns = !recalls ? KERNLIFT_EXPLORED_ROW_NS : run->nest.is_abridged ? 0 : KERNLIFT_RECALLED_ROW_NS;
    account->row_ns += (row_ns - account->row_ns) / 4;
}
