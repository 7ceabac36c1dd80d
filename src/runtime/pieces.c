/* Runs a nest a piece at a time. While the kernels work on one, later ones go up and earlier ones come down.
 * Each piece has a ledger of its own for the divided arrays. */
#include "region.h"

KERNLIFT_ENTRY void kernlift_run_steps(kernlift_array *array, kernlift_int step, kernlift_int first_byte,
                                       kernlift_int end_byte)
{
    const kernlift_int limit = 1L << 57;
    if (step < -limit || step > limit || first_byte < -limit || end_byte <= first_byte || end_byte > limit)
        return;
    array->step = step;
    array->reach = (kernlift_range){first_byte, end_byte};
}

KERNLIFT_ENTRY void kernlift_run_divisible(void *state, kernlift_int iterations, int is_last_resort)
{
    kernlift_run *run = state;
    run->nest.iterations = iterations;
    run->nest.is_slower_in_pieces = is_last_resort;
}

KERNLIFT_ENTRY int kernlift_run_is_divided(void *state) { return ((kernlift_run *)state)->nest.piece_iterations > 0; }

KERNLIFT_LOCAL kernlift_ledger *kernlift_piece_ledger(kernlift_run *run, kernlift_int piece)
{
    return &run->nest.pieces[(piece + KERNLIFT_LIVE_PIECES) % KERNLIFT_LIVE_PIECES];
}

/* The part of a window that belongs to a piece. It is empty unless the array is divided. */
KERNLIFT_LOCAL kernlift_range kernlift_slice(const kernlift_nest *nest, kernlift_int window_number, kernlift_int piece)
{
    if (window_number < 0 || !nest->windows.at[window_number].array->is_divided)
        return KERNLIFT_NOWHERE;
    const kernlift_window *window = &nest->windows.at[window_number];
    const kernlift_array *array = window->array;
    kernlift_int first = piece * nest->piece_iterations;
    kernlift_int last = kernlift_min(first + nest->piece_iterations, nest->iterations) - 1;
    kernlift_range slice = {window->base + kernlift_min(first * array->step, last * array->step) + array->reach.first,
                            window->base + kernlift_max(first * array->step, last * array->step) + array->reach.end};
    return kernlift_common(slice, window->range);
}

KERNLIFT_LOCAL void kernlift_send_piece(kernlift_run *run, kernlift_int piece)
{
    const kernlift_nest *nest = &run->nest;
    kernlift_ledger *ledger = kernlift_piece_ledger(run, piece);
    kernlift_set slices = {0}, changes = {0};
    if (piece * nest->piece_iterations >= nest->iterations)
        return;
    ledger->task = &run->task;
    ledger->is_in_place = run->ledger.is_in_place;
    for (kernlift_int i = 0; i < nest->array_count; i++) {
        kernlift_range slice = kernlift_slice(nest, i, piece);
        if (kernlift_is_empty(slice))
            continue;
        kernlift_add_near(&slices, slice, -1);
        if (nest->windows.at[i].is_written)
            kernlift_add(&changes, slice);
    }
    for (kernlift_int i = 0; i < slices.count && kernlift_is_going(&run->task); i++)
        kernlift_cover(ledger, slices.at[i], kernlift_meets(&changes, slices.at[i]));
    for (kernlift_int i = 0; i < nest->accesses.count; i++) {
        const kernlift_access *access = &nest->accesses.at[i];
        kernlift_range read = kernlift_common(access->box.span, kernlift_slice(nest, access->window, piece));
        if (access->how & KERNLIFT_READ && !kernlift_is_empty(read))
            kernlift_need(ledger, read);
    }
    kernlift_start_upload(ledger);
    kernlift_free(slices.at);
    kernlift_free(changes.at);
}

KERNLIFT_LOCAL void kernlift_note_piece_writes(kernlift_run *run, kernlift_int piece)
{
    const kernlift_nest *nest = &run->nest;
    kernlift_ledger *ledger = kernlift_piece_ledger(run, piece);
    for (kernlift_int i = 0; i < nest->accesses.count && !run->task.has_failed; i++) {
        kernlift_access access = nest->accesses.at[i];
        kernlift_range own = kernlift_common(access.box.span, kernlift_slice(nest, access.window, piece));
        if (!(access.how & KERNLIFT_ANY_WRITE) || kernlift_is_empty(own))
            continue;
        if (!access.box.axes)
            access.box = kernlift_dense_box(own);
        kernlift_note_change(ledger, &access, &nest->windows.at[access.window]);
    }
    /* A strided box is noted whole, and then cut down. */
    for (kernlift_int i = 0; i < nest->array_count; i++) {
        kernlift_range whole = nest->windows.at[i].range, slice = kernlift_slice(nest, i, piece);
        if (!nest->windows.at[i].is_written || kernlift_is_empty(slice))
            continue;
        kernlift_note_clean(ledger, (kernlift_range){whole.first, slice.first});
        kernlift_note_clean(ledger, (kernlift_range){slice.end, whole.end});
    }
}

/* It waits for the piece's kernels. */
KERNLIFT_LOCAL void kernlift_fetch_piece(kernlift_run *run, kernlift_ledger *ledger)
{
    const kernlift_shadows none = {0};
    if (ledger->written.count && kernlift_is_going(&run->task))
        kernlift_start_download(ledger, KERNLIFT_EVERYWHERE, &none, &run->has_committed);
}

KERNLIFT_LOCAL void kernlift_close_piece(kernlift_ledger *ledger)
{
    kernlift_end_transfers(ledger);
    kernlift_drop_mirrors(ledger);
    kernlift_close_ledger(ledger);
}

KERNLIFT_ENTRY kernlift_int kernlift_run_piece(void *state, kernlift_int done, kernlift_int iterations)
{
    kernlift_run *run = state;
    kernlift_nest *nest = &run->nest;
    if (!nest->piece_iterations || !kernlift_is_going(&run->task))
        return run->task.has_failed ? 0 : iterations - done;
    kernlift_int piece = done / nest->piece_iterations, count = kernlift_min(nest->piece_iterations, iterations - done);
    kernlift_ledger *ledger = kernlift_piece_ledger(run, piece);
    if (!piece) {
        nest->lasting_scratch = nest->scratch;
        for (int early = 0; early < KERNLIFT_PIECES_AHEAD; early++)
            kernlift_send_piece(run, early);
    }
    kernlift_return_scratch(nest, nest->lasting_scratch);
    kernlift_finish(&run->task);
    kernlift_close_piece(kernlift_piece_ledger(run, piece + KERNLIFT_PIECES_AHEAD));
    kernlift_send_piece(run, piece + KERNLIFT_PIECES_AHEAD);
    kernlift_fetch_piece(run, kernlift_piece_ledger(run, piece - 1));
    kernlift_end_transfers(ledger);
    kernlift_note_piece_writes(run, piece);
    for (kernlift_int i = 0; i < nest->array_count; i++)
        if (nest->arrays.at[i]->is_divided)
            kernlift_resolve(ledger, &nest->windows.at[i], kernlift_slice(nest, i, piece));
    return kernlift_is_going(&run->task) ? count : 0;
}

KERNLIFT_INTERNAL void kernlift_spill(kernlift_run *run)
{
    const kernlift_shadows none = {0};
    kernlift_ledger *ledger = &run->ledger;
    int is_in_place = ledger->is_in_place;
    if (!run->may_commit_early || !kernlift_is_going(&run->task))
        return;
    if (ledger->written.count || ledger->stored.count)
        kernlift_download(ledger, KERNLIFT_EVERYWHERE, &none, &run->has_committed);
    kernlift_drop_mirrors(ledger);
    kernlift_close_ledger(ledger);
    ledger->is_in_place = is_in_place;
}

KERNLIFT_INTERNAL void kernlift_end_pieces(kernlift_run *run)
{
    kernlift_nest *nest = &run->nest;
    if (nest->piece_iterations) {
        kernlift_fetch_piece(run, kernlift_piece_ledger(run, (nest->iterations - 1) / nest->piece_iterations));
        for (int i = 0; i < KERNLIFT_LIVE_PIECES; i++)
            kernlift_close_piece(&nest->pieces[i]);
        kernlift_finish(&run->task);
    }
    kernlift_spill(run);
}
