/* The arrays of one loop nest. */
#include "region.h"

KERNLIFT_ENTRY kernlift_array *kernlift_run_array(void *state, const char *name, const void *base, kernlift_int unit,
                                                  const char *layout)
{
    kernlift_run *run = state;
    kernlift_nest *nest = &run->nest;
    if (nest->array_count == nest->arrays.count) {
        kernlift_array *fresh = kernlift_allocate(KERNLIFT_SIZEOF(*fresh));
        if (!fresh || !KERNLIFT_PUSH(nest->arrays, fresh)) {
            kernlift_free(fresh);
            return 0;
        }
    }
    kernlift_array *array = nest->arrays.at[nest->array_count];
    kernlift_window window = {array, (kernlift_int)base, KERNLIFT_NOWHERE, 0, -1, 0, KERNLIFT_NOWHERE,
                              0,     KERNLIFT_NOWHERE};
    if (nest->is_bound || !KERNLIFT_PUSH(nest->windows, window)) {
        KERNLIFT_TROUBLE(&run->task, "%s cannot join its nest", name);
        return 0;
    }
    *array = (kernlift_array){.run = run, .name = name, .layout = layout, .number = nest->array_count++, .unit = unit};
    return array;
}

KERNLIFT_ENTRY kernlift_array *kernlift_run_rows(const char *name, kernlift_array *table, kernlift_int stride,
                                                 kernlift_int offset, const char *layout)
{
    kernlift_array *rows = kernlift_run_array(table->run, name, 0, 1, layout);
    if (!rows)
        return 0;
    rows->table = table;
    rows->stride = kernlift_max(stride, -stride);
    rows->offset = offset;
    rows->probed_how = KERNLIFT_READ;
    table->has_rows = table->run->nest.has_rows = table->run->forecast.has_rows = 1;
    kernlift_foresee_surprise(table->run);
    return rows;
}

KERNLIFT_LOCAL void kernlift_state_access(kernlift_nest *nest, const kernlift_access *access)
{
    nest->accesses.count = nest->stated_accesses;
    nest->stated_accesses += KERNLIFT_PUSH(nest->accesses, *access);
}

KERNLIFT_LOCAL void kernlift_add_box(kernlift_array *array, int how, kernlift_int unit, kernlift_int first, int axes,
                                     const kernlift_axis *axis)
{
    kernlift_nest *nest = &array->run->nest;
    kernlift_window *window = &nest->windows.at[array->number];
    kernlift_access access;
    int shape = kernlift_make_box(&access.box, window->base, unit, first, axes, axis);
    if (shape == KERNLIFT_BOX_INVALID)
        kernlift_decline(&array->run->task, "%s is null, or its extent is impossible", array->name);
    if (shape == KERNLIFT_BOX_INVALID || shape == KERNLIFT_BOX_EMPTY)
        return;
    if (how & KERNLIFT_MAY_WRITE || (how & KERNLIFT_WRITE && shape == KERNLIFT_BOX_WIDENED)) {
        how = KERNLIFT_READ | KERNLIFT_MAY_WRITE;
        access.box = kernlift_dense_box(access.box.span);
    }
    access.how = how;
    access.window = array->number;
    access.name = array->name;
    window->range = kernlift_hull(window->range, access.box.span);
    window->is_written |= (how & KERNLIFT_ANY_WRITE) != 0;
    if (!nest->is_bound)
        window->probed = window->range;
    /* A host loop may extend an array many times, and two strided writes may leave no gap. */
    for (kernlift_int i = 0; (nest->is_bound || how == KERNLIFT_WRITE) && i < nest->stated_accesses; i++) {
        kernlift_access *earlier = &nest->accesses.at[i];
        if (earlier->window == access.window && earlier->how == how && kernlift_box_absorb(&earlier->box, &access.box))
            return;
    }
    kernlift_state_access(nest, &access);
}

KERNLIFT_ENTRY void kernlift_run_touch(kernlift_array *array, int how, kernlift_int first, int axes,
                                       const kernlift_axis *axis)
{
    kernlift_add_box(array, how, array->unit, first, axes, axis);
}

KERNLIFT_ENTRY int kernlift_run_extend(void *state, kernlift_array *array, int how, kernlift_int first_byte,
                                       kernlift_int end_byte)
{
    kernlift_run *run = state;
    kernlift_axis axis = {0, 1};
    run->forecast.has_begun = 1;
    kernlift_foresee_surprise(run);
    if (!kernlift_is_going(&run->task) || end_byte <= first_byte)
        return !run->task.has_failed;
    if (__builtin_sub_overflow(end_byte, first_byte, &axis.count))
        return kernlift_decline(&run->task, "the extent of %s is impossible", array->name);
    kernlift_pause(run);
    kernlift_leave_binding(&run->nest);
    kernlift_add_box(array, how, 1, first_byte, 1, &axis);
    return kernlift_bring(run);
}

KERNLIFT_ENTRY void kernlift_run_reads_ahead(kernlift_array *array)
{
    array->reads_ahead = 1;
}

KERNLIFT_ENTRY void kernlift_run_int_indexed(kernlift_array *array, kernlift_int scale)
{
    scale = kernlift_min(kernlift_max(scale, 1), 1L << 30);
    array->int_scale = array->int_scale ? kernlift_min(array->int_scale, scale) : scale;
}

KERNLIFT_ENTRY kernlift_int kernlift_run_bound(const kernlift_array *array, int is_end)
{
    const kernlift_window *window = &array->run->nest.windows.at[array->number];
    /* The launcher may branch on it. */
    array->run->forecast.may_fail_midway |= array->run->nest.is_vague;
    return kernlift_is_empty(window->range) ? 0 : (is_end ? window->range.end : window->range.first) - window->base;
}

KERNLIFT_ENTRY void kernlift_run_probed(kernlift_array *array, int how)
{
    array->probed_how |= KERNLIFT_READ | (how & KERNLIFT_ANY_WRITE ? KERNLIFT_MAY_WRITE : 0);
}

KERNLIFT_ENTRY void kernlift_run_needs_copies(void *state) { ((kernlift_run *)state)->forecast.needs_copies = 1; }

KERNLIFT_ENTRY void kernlift_run_coincide(kernlift_array *a, kernlift_array *b)
{
    (void)KERNLIFT_PUSH(a->run->nest.coincidences, ((kernlift_pair){a, b}));
}

KERNLIFT_ENTRY void kernlift_run_watch(void *state, const char *name, const void *cell, kernlift_int bytes, int how)
{
    kernlift_run *run = state;
    kernlift_range range = {(kernlift_int)cell, (kernlift_int)cell + bytes};
    kernlift_access access = {kernlift_dense_box(range), how, -1, name};
    if (bytes > 0)
        kernlift_state_access(&run->nest, &access);
}

KERNLIFT_LOCAL void kernlift_add_probed_accesses(kernlift_nest *nest)
{
    nest->accesses.count = nest->stated_accesses;
    for (kernlift_int i = 0; i < nest->windows.count; i++) {
        kernlift_window *window = &nest->windows.at[i];
        int how = window->array->probed_how;
        window->is_written |= (how & KERNLIFT_MAY_WRITE) != 0;
        if (how && !kernlift_is_empty(window->probed))
            (void)KERNLIFT_PUSH(nest->accesses,
                                ((kernlift_access){kernlift_dense_box(window->probed), how, i, window->array->name}));
    }
}

KERNLIFT_INTERNAL int kernlift_check_reading_ahead(kernlift_run *run, const kernlift_window *window)
{
    if (window->array->reads_ahead && !kernlift_is_empty(window->range) && !kernlift_is_readable(window->range))
        return kernlift_decline(&run->task, "%s may end before the loop does", window->array->name);
    return 1;
}

KERNLIFT_LOCAL int kernlift_check_subscripts(kernlift_run *run)
{
    for (kernlift_int i = 0; i < run->nest.windows.count; i++) {
        const kernlift_window *window = &run->nest.windows.at[i];
        kernlift_int limit = window->array->int_scale << 31;
        if (limit && !kernlift_is_empty(window->range) &&
            (window->range.first - window->base < -limit || window->range.end - window->base > limit))
            return kernlift_decline(&run->task, "a subscript of %s would overflow int", window->array->name);
        if (!kernlift_check_reading_ahead(run, window))
            return 0;
    }
    return 1;
}

/* A kernel gets a translated copy of a table, so its mirror is needed only to keep what is written. */
KERNLIFT_LOCAL int kernlift_is_mirrored(const kernlift_window *window)
{
    return !kernlift_is_empty(window->range) && !window->array->is_divided &&
           (!window->array->has_rows || window->is_written);
}

KERNLIFT_LOCAL int kernlift_cover_arrays(kernlift_run *run)
{
    for (kernlift_int i = 0; i < run->nest.array_count; i++) {
        const kernlift_window *window = &run->nest.windows.at[i];
        if (!kernlift_is_mirrored(window))
            continue;
        /* Small windows are often the rows of one array, which are better off in one buffer. */
        if (!run->is_real)
            kernlift_add_near(&run->forecast.windows, window->range,
                              kernlift_bytes(window->range) < 1 << 20 ? 8 * KERNLIFT_NEAR : -1);
        else if (!kernlift_cover(&run->ledger, window->range,
                                 window->is_written || kernlift_meets(&run->ledger.stored, window->range)))
            return 0;
    }
    return !run->is_real || !run->nest.has_rows || run->nest.is_abridged || kernlift_cover_rows(run);
}

KERNLIFT_LOCAL int kernlift_send_window_stores(kernlift_run *run, kernlift_range window)
{
    kernlift_ledger *ledger = &run->ledger;
    for (kernlift_range rest = window, piece;
         ledger->is_resident && kernlift_next_in(&ledger->unsent, &rest, &piece);) {
        if (!kernlift_journal_write(&run->region->journal, ledger, piece))
            return 0;
        run->has_committed |= run->region->journal.is_irreversible;
    }
    return kernlift_send_stores(ledger, window);
}

/* Writes count from the first launch, and a later probe may find that another name reads what is still to be written. */
KERNLIFT_LOCAL int kernlift_has_probed_alias(const kernlift_nest *nest, const kernlift_window *window)
{
    for (kernlift_int i = 0; i < nest->array_count; i++)
        if (nest->arrays.at[i]->probed_how && nest->windows.at[i].base == window->base)
            return 1;
    return 0;
}

KERNLIFT_LOCAL int kernlift_fill_mirrors(kernlift_run *run)
{
    const kernlift_nest *nest = &run->nest;
    for (kernlift_int i = 0; i < nest->accesses.count; i++) {
        const kernlift_access *access = &nest->accesses.at[i];
        const kernlift_window *window = access->window < 0 ? 0 : &nest->windows.at[access->window];
        if (!window || !kernlift_is_mirrored(window))
            continue;
        /* The gaps of a box go up only if something may read them later. */
        if (window->array->has_rows)
            kernlift_need(&run->ledger, window->range);
        else if (access->how & KERNLIFT_READ ||
                 (nest->coincidences.count && kernlift_has_probed_alias(nest, window)) ||
                 (access->box.axes && (run->region || run->goes_in_pieces || (run->is_real && run->forecast.is_late))))
            kernlift_need(&run->ledger, access->box.span);
    }
    if (!kernlift_upload(&run->ledger))
        return 0;
    for (kernlift_int i = 0; i < nest->windows.count && run->ledger.unsent.count; i++)
        if (kernlift_is_mirrored(&nest->windows.at[i]) && !kernlift_send_window_stores(run, nest->windows.at[i].range))
            return 0;
    return 1;
}

KERNLIFT_INTERNAL void kernlift_resolve(kernlift_ledger *ledger, const kernlift_window *window, kernlift_range range)
{
    kernlift_mirror *mirror = kernlift_mirror_of(ledger, range);
    window->array->buffer = mirror ? kernlift_buffer_of(ledger, mirror) : 0;
    window->array->position = mirror ? window->base - mirror->origin : 0;
    if (mirror)
        mirror->last_use = kernlift_the_device.commands;
}

KERNLIFT_LOCAL void kernlift_resolve_arrays(kernlift_run *run)
{
    for (kernlift_int i = 0; i < run->nest.array_count; i++) {
        const kernlift_window *window = &run->nest.windows.at[i];
        if (window->array->has_rows) {
            window->array->buffer = run->ledger.heap.buffer;
            window->array->position = window->position;
        } else if (!window->array->is_divided) {
            kernlift_resolve(&run->ledger, window, window->range);
        }
    }
}

KERNLIFT_INTERNAL int kernlift_bring(kernlift_run *run)
{
    int has_rows = run->is_real && run->nest.has_rows && !run->nest.is_abridged;
    run->nest.has_new_stores = 0;
    if (has_rows && !kernlift_list_rows(run))
        return 0;
    kernlift_add_probed_accesses(&run->nest);
    if (!kernlift_is_going(&run->task) || !kernlift_check_subscripts(run) || !kernlift_check_overlap(run) ||
        !kernlift_cover_arrays(run) || !kernlift_fill_mirrors(run) || (has_rows && !kernlift_place_tables(run)))
        return 0;
    if (run->is_real)
        kernlift_resolve_arrays(run);
    return kernlift_is_going(&run->task);
}

KERNLIFT_ENTRY int kernlift_run_bind(void *state, double work, double host_share)
{
    kernlift_run *run = state;
    run->nest.host_share = host_share;
    run->nest.is_bound = 1;
    run->nest.is_abridged = run->is_real && run->nest.has_rows;
    if (!kernlift_is_going(&run->task))
        return 0;
    kernlift_adopt_hulls(run);
    /* A launcher skips the probe of a window that is wide enough already, so any of that may be touched. */
    for (kernlift_int i = 0; i < run->nest.windows.count; i++)
        if (run->nest.windows.at[i].array->probed_how)
            run->nest.windows.at[i].probed = run->nest.windows.at[i].range;
    run->nest.work = work > 0 ? work < 1e18 ? work : 1e18 : 0;
    if (!run->is_real) {
        kernlift_survey_nest(run);
    } else if (run->goes_in_pieces) {
        kernlift_spill(run);
        kernlift_divide_nest(run);
    }
    return kernlift_bring(run);
}

/* The most bytes, up to 8, that always belong to one member. */
KERNLIFT_LOCAL kernlift_int kernlift_grain_of(const kernlift_window *window)
{
    const char *layout = window->array->layout;
    kernlift_int bits = 8 | window->base | kernlift_layout_bytes(layout) | window->range.first | window->range.end;
    for (kernlift_member member; kernlift_next_member(&layout, &member);)
        bits |= member.bytes | member.offset;
    return bits & -bits;
}

KERNLIFT_INTERNAL int kernlift_note_change(kernlift_ledger *ledger, const kernlift_access *access,
                                           const kernlift_window *window)
{
    if (!(access->how & KERNLIFT_MAY_WRITE) && kernlift_note_written(ledger, &access->box))
        return 1;
    kernlift_need(ledger, access->box.span);
    return kernlift_upload(ledger) && kernlift_note_maybe_written(ledger, access->box.span, kernlift_grain_of(window));
}

KERNLIFT_LOCAL int kernlift_note_write(kernlift_run *run, const kernlift_access *access)
{
    const kernlift_window *window = &run->nest.windows.at[access->window];
    kernlift_range span = access->box.span;
#ifdef KERNLIFT_VERIFY
    const kernlift_array *array = window->array;
    kernlift_int distance = array->table ? window->place - run->nest.windows.at[window->parent].base : 0;
    kernlift_int row = array->table ? kernlift_floor(distance - array->offset, array->stride) : -1;
    kernlift_record_write(run, (kernlift_record){span, array->name, array->layout, window->base, row});
#endif
    if (!run->is_real)
        kernlift_add(&run->forecast.unknown, span);
    else
        kernlift_forget_findings(run->findings, span);
    if (run->ledger.is_resident && !kernlift_journal_write(&run->region->journal, &run->ledger, span))
        return 0;
    return window->array->is_divided || kernlift_note_change(&run->ledger, access, window);
}

KERNLIFT_INTERNAL void kernlift_pause(kernlift_run *run)
{
    if (run->nest.has_rows && run->nest.has_launched && run->is_real && !run->task.has_failed)
        kernlift_restore_tables(run);
    run->nest.has_launched = 0;
}

/* The writes count from the first launch, so a nest that launches nothing brings nothing back. */
KERNLIFT_INTERNAL int kernlift_before_launch(kernlift_run *run)
{
    kernlift_nest *nest = &run->nest;
    if (nest->has_launched && !nest->has_new_stores)
        return kernlift_is_going(&run->task);
    kernlift_pause(run);
    if (!nest->binding)
        kernlift_leave_binding(nest);
    if (nest->has_new_stores && !kernlift_bring(run))
        return 0;
    if (nest->windows.count > nest->array_count && !kernlift_list_written_rows(run))
        return 0;
    nest->has_launched = 1;
    for (kernlift_int i = 0; i < nest->array_count; i++)
        run->forecast.is_blind |= nest->arrays.at[i]->probed_how & KERNLIFT_MAY_WRITE;
    for (kernlift_int i = 0; i < nest->accesses.count && !run->task.has_failed; i++)
        if (nest->accesses.at[i].how & KERNLIFT_ANY_WRITE && nest->accesses.at[i].window >= 0)
            kernlift_note_write(run, &nest->accesses.at[i]);
    if (nest->is_abridged)
        kernlift_rewrite_rows(run);
    else if (nest->binding)
        kernlift_settle_binding(run);
    return kernlift_is_going(&run->task);
}

KERNLIFT_INTERNAL void kernlift_return_scratch(kernlift_nest *nest, const kernlift_scratch *kept)
{
    for (kernlift_scratch *scratch; (scratch = nest->scratch) != kept; kernlift_free(scratch)) {
        nest->scratch = scratch->next;
        kernlift_return_block(&scratch->block);
    }
}

KERNLIFT_ENTRY void kernlift_run_release(void *state)
{
    kernlift_run *run = state;
    kernlift_nest *nest = &run->nest;
    kernlift_pause(run);
    run->forecast.has_begun |= nest->is_bound;
    if (nest->is_bound)
        kernlift_tally_nest(run);
    if (nest->is_bound && run->goes_in_pieces)
        kernlift_end_pieces(run);
    kernlift_return_scratch(nest, 0);
    if (!run->is_real) {
        run->forecast.scratch_bytes = kernlift_greater(run->forecast.scratch_bytes, nest->scratch_bytes);
        run->forecast.elements = kernlift_greater(run->forecast.elements, nest->elements);
    }
    kernlift_hold_binding(&nest->binding, 0);
    nest->is_abridged = 0;
    nest->iterations = nest->piece_iterations = 0;
    nest->array_count = nest->stated_accesses = 0;
    nest->windows.count = nest->accesses.count = nest->coincidences.count = 0;
    nest->is_bound = nest->is_vague = nest->contends = nest->has_rows = nest->has_launched = nest->has_new_stores = 0;
    nest->items = nest->elements = nest->scratch_bytes = 0;
}
