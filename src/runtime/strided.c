/* Notices of memory with gaps, such as a column that MPI sends or receives.
 *
 * Giving up each run would cut the books into pieces, and cost a transfer for each. So the books stay as they are:
 * the runs are copied, packed, to the side that lacks them, after which both sides have the same values there. */
#include "region.h"

KERNLIFT_LOCAL int kernlift_is_clean(const kernlift_ledger *ledger, const kernlift_box *box)
{
    for (kernlift_int i = 0; i < ledger->boxes.count; i++)
        if (!kernlift_boxes_apart(box, &ledger->boxes.at[i]))
            return 0;
    return !kernlift_meets(&ledger->dense, box->span);
}

/* Copies between the host's runs and their packed form, as far as they lie in `part` and in the set. */
KERNLIFT_LOCAL void kernlift_copy_runs(const kernlift_box *box, kernlift_range part, const kernlift_set *set,
                                       char *packed, int is_packing)
{
    for (kernlift_int run = 0, runs = kernlift_box_bytes(box) / box->run; run < runs; run++, packed += box->run) {
        kernlift_int first = box->span.first, index = run;
        for (int i = 0; i < box->axes; index /= box->axis[i++].count)
            first += index % box->axis[i].count * box->axis[i].stride;
        kernlift_range rest = kernlift_common(part, (kernlift_range){first, first + box->run}), piece;
        while (!kernlift_is_empty(rest) && kernlift_next_in(set, &rest, &piece)) {
            char *own = packed + (piece.first - first), *host = (char *)piece.first;
            kernlift_move(is_packing ? own : host, is_packing ? host : own, kernlift_bytes(piece));
        }
    }
}

KERNLIFT_LOCAL void kernlift_sift(kernlift_ledger *ledger, const kernlift_box *box, const kernlift_mirror *mirror,
                                  kernlift_range part, int is_upload)
{
    kernlift_task *task = ledger->task;
    kernlift_int bytes = kernlift_box_bytes(box), origin = mirror->origin;
    kernlift_int number[] = {part.first - origin, part.end - origin, is_upload, box->span.first - origin, bytes,
                             box->run, 1, 0, 1, 0, 1, 0};
    kernlift_block block = {0, 0};
    char *packed = kernlift_allocate(bytes);
    for (int i = 0; i < box->axes; i++) {
        number[6 + 2 * i] = box->axis[i].count;
        number[7 + 2 * i] = box->axis[i].stride;
    }
    if (kernlift_is_going(task) && kernlift_take_block(task, &block, bytes)) {
        kernlift_handle buffer[] = {block.buffer, kernlift_buffer_of(ledger, mirror)};
        if (is_upload)
            kernlift_copy_runs(box, part, &ledger->valid, packed, 1);
        if ((!is_upload || kernlift_exchange(task, 1, block.buffer, 0, packed, bytes)) &&
            kernlift_run_helper(task, "sift", bytes, 2, buffer, 12, number) && !is_upload &&
            kernlift_exchange(task, 0, block.buffer, 0, packed, bytes))
            kernlift_copy_runs(box, part, &ledger->written, packed, 0);
    }
    kernlift_return_block(&block);
    kernlift_free(packed);
}

/* 0: the caller must give up the whole span. */
KERNLIFT_LOCAL int kernlift_copy_box(kernlift_region *region, const kernlift_box *box, int is_upload)
{
    kernlift_ledger *ledger = &region->ledger;
    kernlift_task task = kernlift_task_of(region);
    const kernlift_mirror *mirror;
    if (!kernlift_meets(is_upload ? &ledger->valid : &ledger->written, box->span))
        return 1;
    if (region->faults != kernlift_the_device.faults || !kernlift_lock_for(region))
        return 0;
    ledger->task = &task;
    for (kernlift_range rest = box->span, part; (mirror = kernlift_next_mirrored(ledger, &rest, &part));)
        kernlift_sift(ledger, box, mirror, part, is_upload);
    ledger->task = 0;
    kernlift_unlock_for(region);
    kernlift_free(task.reason.at);
    return !task.has_failed;
}

KERNLIFT_ENTRY void kernlift_run_notice_box(kernlift_int first, int axes, const kernlift_axis *axis, int event)
{
    kernlift_region *region = kernlift_here.region;
    const kernlift_ledger *ledger = &region->ledger;
    kernlift_box box;
    int saved_errno = *kernlift_errno(), is_write = event != KERNLIFT_WILL_READ;
    int shape = kernlift_make_box(&box, first, 1, 0, axes, axis);
    if (shape == KERNLIFT_BOX_INVALID)
        kernlift_run_notice_all(1);
    if (shape == KERNLIFT_BOX_INVALID || shape == KERNLIFT_BOX_EMPTY)
        return;
    /* Verification hides results from the host until their range gets notice. */
    int is_done = !kernlift_verifying() && shape == KERNLIFT_BOX_EXACT && box.axes && box.axes <= 3 &&
                  kernlift_box_bytes(&box) < kernlift_bytes(box.span) / 4 &&
                  !kernlift_meets(&ledger->maybe, box.span) && (!is_write || kernlift_is_clean(ledger, &box)) &&
                  (event == KERNLIFT_WILL_WRITE || kernlift_copy_box(region, &box, is_write));
    if (is_done && is_write)
        kernlift_forget_findings(&region->findings, box.span);
    if (is_done && event != KERNLIFT_WILL_WRITE)
        kernlift_charge(&region->account, (double)kernlift_box_bytes(&box));
    if (!is_done)
        kernlift_notice(box.span.first, kernlift_bytes(box.span), is_write);
    *kernlift_errno() = saved_errno;
}
