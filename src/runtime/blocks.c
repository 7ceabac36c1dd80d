/* The host's `memset`, `memcpy` and `free` in a region. None needs the old contents of its target.
 *
 * Where the device has the target and the source, it does the work too, and the host skips what only the device has
 * the values for. So a block never goes to the device for this, and none comes back but a source without its target. */
#include "region.h"

typedef struct kernlift_block_write {
    kernlift_range target;
    int is_copy, byte;
    kernlift_int shift; /* from the target to the source */
} kernlift_block_write;

KERNLIFT_LOCAL kernlift_range kernlift_shifted(kernlift_range range, kernlift_int shift)
{
    return (kernlift_range){range.first + shift, range.end + shift};
}

/* The next piece of `rest` that is valid, with its source. Drivers fill whole words. */
KERNLIFT_LOCAL int kernlift_next_held(const kernlift_set *valid, const kernlift_block_write *write,
                                      kernlift_range *rest, kernlift_range *piece)
{
    for (kernlift_range target, source; kernlift_next_in(valid, rest, &target);) {
        target = kernlift_shifted(target, write->shift);
        if (!kernlift_next_in(valid, &target, &source))
            continue;
        *piece = kernlift_shifted(source, -write->shift);
        rest->first = piece->end;
        if (!write->is_copy)
            *piece = (kernlift_range){(piece->first + 3) & -4, piece->end & -4};
        if (!kernlift_is_empty(*piece))
            return 1;
    }
    return 0;
}

KERNLIFT_LOCAL void kernlift_write_on_host(const kernlift_block_write *write, kernlift_range piece)
{
    if (write->is_copy)
        kernlift_move((char *)piece.first, (const char *)(piece.first + write->shift), kernlift_bytes(piece));
    else
        __builtin_memset((char *)piece.first, write->byte, (kernlift_size_t)kernlift_bytes(piece));
}

KERNLIFT_LOCAL int kernlift_write_on_device(kernlift_region *region, const kernlift_block_write *write,
                                            kernlift_range rest)
{
    const kernlift_ledger *ledger = &region->ledger;
    kernlift_task task = kernlift_task_of(region);
    if (region->faults != kernlift_the_device.faults || !kernlift_lock_for(region))
        return 0;
    while (!kernlift_is_empty(rest) && !task.has_failed) {
        const kernlift_mirror *to = kernlift_mirror_of(ledger, rest);
        const kernlift_mirror *from = kernlift_mirror_of(ledger, kernlift_shifted(rest, write->shift));
        kernlift_int end = kernlift_min(rest.end, kernlift_min(to->range.end, from->range.end - write->shift));
        kernlift_int offset = rest.first - to->origin, bytes = end - rest.first;
        if (write->is_copy)
            kernlift_copy_on_device(&task, kernlift_buffer_of(ledger, to), offset, kernlift_buffer_of(ledger, from),
                                    rest.first + write->shift - from->origin, bytes);
        else if (end % 4)
            kernlift_decline(&task, "a word lies in two buffers");
        else
            kernlift_ok(&task,
                        kernlift_driver_fill(kernlift_the_device.queue, kernlift_buffer_of(ledger, to), offset, bytes,
                                             0x01010101u * (unsigned char)write->byte),
                        "filling device memory");
        rest.first = end;
    }
    kernlift_unlock_for(region);
    kernlift_free(task.reason.at);
    return !task.has_failed;
}

/* The device has done the piece. The host does it too, except where it lacks the source or the old target. */
KERNLIFT_LOCAL void kernlift_follow_device(kernlift_region *region, const kernlift_block_write *write,
                                           kernlift_range piece)
{
    kernlift_ledger *ledger = &region->ledger;
    for (kernlift_range rest = kernlift_shifted(piece, write->shift); !kernlift_is_empty(rest);) {
        kernlift_range ahead = rest, stale;
        if (!kernlift_next_in(&ledger->written, &ahead, &stale))
            stale = (kernlift_range){rest.end, rest.end};
        kernlift_range current = kernlift_shifted((kernlift_range){rest.first, stale.first}, -write->shift);
        const kernlift_box left = kernlift_dense_box(kernlift_shifted(stale, -write->shift));
        kernlift_write_on_host(write, current);
        kernlift_note_clean(ledger, (kernlift_range){current.first, left.span.end});
        kernlift_note_written(ledger, &left);
        rest.first = stale.end;
    }
}

/* A border that is copied again in each round keeps its place on the device. */
KERNLIFT_LOCAL void kernlift_leave_to_host(kernlift_region *region, const kernlift_block_write *write,
                                           kernlift_range piece)
{
    kernlift_range source = kernlift_shifted(piece, write->shift);
    if (kernlift_is_empty(piece))
        return;
    if (write->is_copy) {
        kernlift_hand_over(region, source, 0);
        if (kernlift_meets(&region->ledger.valid, piece) && !kernlift_meets(&region->ledger.written, piece) &&
            __builtin_memcmp((char *)piece.first, (char *)source.first, (kernlift_size_t)kernlift_bytes(piece)) == 0)
            return;
    }
    kernlift_note_clean(&region->ledger, piece);
    kernlift_hand_over(region, piece, 1);
    kernlift_write_on_host(write, piece);
}

/* The same course in the region's estimate, which takes a small rest of a copy for a border. */
KERNLIFT_LOCAL void kernlift_account_block(kernlift_account *account, const kernlift_block_write *write)
{
    kernlift_range rest = write->target, piece, left = {rest.first, rest.first};
    for (int is_held = account->sizes != 0; is_held; left.first = piece.end) {
        is_held = kernlift_next_held(&account->valid, write, &rest, &piece);
        left.end = is_held ? piece.first : write->target.end;
        if (write->is_copy)
            kernlift_account_notice(account, kernlift_shifted(left, write->shift), 0);
        kernlift_remove(&account->written, left);
        if (kernlift_bytes(left) > kernlift_bytes(write->target) / 16)
            kernlift_remove(&account->valid, left);
        if (!is_held)
            break;
        account->gain_ns -= KERNLIFT_CAUTION * (double)account->sizes->launch_ns;
        if (!kernlift_meets(&account->written, kernlift_shifted(piece, write->shift))) {
            kernlift_remove(&account->written, piece);
            continue;
        }
        kernlift_add(&account->written, piece);
        account->gain_ns += kernlift_streaming_ns(account->sizes, (double)kernlift_bytes(piece) * (1 + write->is_copy), 1);
    }
}

KERNLIFT_ENTRY int kernlift_run_block(kernlift_int target, kernlift_int source, int byte, kernlift_int bytes)
{
    kernlift_region *region = kernlift_here.region;
    kernlift_int shift = source ? source - target : 0;
    const kernlift_block_write write = {{target, target + bytes}, source != 0, byte, shift};
    if (write.is_copy && shift < bytes && -shift < bytes) {
        kernlift_notice(source, bytes, 0);
        kernlift_notice(target, bytes, 1);
        return 0;
    }
    kernlift_task task = kernlift_task_of(region);
    kernlift_int done = target;
    int saved_errno = *kernlift_errno(), had_results = region->ledger.written.count != 0;
    kernlift_account_block(&region->account, &write);
    kernlift_unveil(region, write.target, 1);
    kernlift_unveil(region, kernlift_shifted(write.target, shift), 1);
    kernlift_forget_findings(&region->findings, write.target);
    for (kernlift_range rest = write.target, piece; kernlift_next_held(&region->ledger.valid, &write, &rest, &piece);) {
        if (!kernlift_write_on_device(region, &write, piece)) {
            kernlift_note_clean(&region->ledger, piece);
            kernlift_forget_range(region, piece);
            continue;
        }
        kernlift_follow_device(region, &write, piece);
        kernlift_leave_to_host(region, &write, (kernlift_range){done, piece.first});
        done = piece.end;
    }
    kernlift_leave_to_host(region, &write, (kernlift_range){done, write.target.end});
    if (had_results)
        kernlift_stop_if_lost(&task);
    kernlift_publish(region);
    *kernlift_errno() = saved_errno;
    return 1;
}

typedef kernlift_size_t kernlift_measure(const void *block);

/* Null unless the library that has the program's `free` also tells the size of a block. */
KERNLIFT_LOCAL kernlift_measure *kernlift_find_measure(void)
{
    void (*linked)(void *) = kernlift_free;
    void *frees = kernlift_dlsym(KERNLIFT_ANY_LIBRARY, "free");
    void *measures = kernlift_dlsym(KERNLIFT_ANY_LIBRARY, KERNLIFT_BLOCK_SIZE);
    const char *owner[2][4] = {{0}};
    kernlift_measure *measure = 0;
    if (measures && __builtin_memcmp(&linked, &frees, sizeof frees) == 0 &&
        kernlift_global.libc.dladdr(frees, owner[0]) && kernlift_global.libc.dladdr(measures, owner[1]) &&
        owner[0][1] == owner[1][1])
        __builtin_memcpy(&measure, &measures, sizeof measure);
    return measure;
}

KERNLIFT_ENTRY void kernlift_run_frees(kernlift_int block)
{
    static __thread kernlift_measure *measure;
    int saved_errno = *kernlift_errno();
    measure = measure ? measure : kernlift_find_measure();
    kernlift_int bytes = measure ? (kernlift_int)measure((const void *)block) : 0;
    *kernlift_errno() = saved_errno;
    if (bytes > 0)
        kernlift_run_overwritten(block, bytes);
    else
        kernlift_run_notice_all(1);
}
