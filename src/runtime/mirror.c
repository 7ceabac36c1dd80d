/* Device memory for ranges of host addresses. */
#include "ledger.h"

KERNLIFT_INTERNAL kernlift_mirror *kernlift_next_mirrored(const kernlift_ledger *ledger, kernlift_range *rest,
                                                          kernlift_range *piece)
{
    kernlift_int index = KERNLIFT_SEARCH(ledger->mirrors, rest->first);
    if (index == ledger->mirrors.count)
        return 0;
    *piece = kernlift_common(*rest, ledger->mirrors.at[index].range);
    rest->first = piece->end;
    return kernlift_is_empty(*piece) ? 0 : &ledger->mirrors.at[index];
}

KERNLIFT_INTERNAL kernlift_mirror *kernlift_mirror_of(const kernlift_ledger *ledger, kernlift_range range)
{
    kernlift_range piece;
    return kernlift_next_mirrored(ledger, &range, &piece);
}

KERNLIFT_INTERNAL kernlift_handle kernlift_buffer_of(const kernlift_ledger *ledger, const kernlift_mirror *mirror)
{
    return mirror->is_packed ? ledger->heap.buffer : mirror->block.buffer;
}

/* From the aligned start, and in whole words for the kernel that finds changes. */
KERNLIFT_LOCAL kernlift_int kernlift_room_for(kernlift_range range)
{
    return ((range.end + 7) & -8) - kernlift_aligned(range.first);
}

KERNLIFT_INTERNAL int kernlift_reserve_heap(kernlift_ledger *ledger, kernlift_int bytes)
{
    kernlift_int needed = ledger->heap_used + bytes;
    kernlift_block larger = {0, 0};
    if (ledger->heap.buffer && needed <= ledger->heap.bytes)
        return 1;
    kernlift_int ample = kernlift_min(needed + ledger->heap_used, kernlift_the_device.sizes.buffer_kb << 10);
    if (!kernlift_take_block(ledger->task, &larger, kernlift_max(needed, ample)))
        return 0;
    if (ledger->heap_used &&
        !kernlift_copy_on_device(ledger->task, larger.buffer, 0, ledger->heap.buffer, 0, ledger->heap_used)) {
        kernlift_return_block(&larger);
        return 0;
    }
    kernlift_return_block(&ledger->heap);
    ledger->heap = larger;
    return !ledger->task->has_failed;
}

KERNLIFT_LOCAL int kernlift_place_mirror(kernlift_ledger *ledger, kernlift_mirror *mirror)
{
    kernlift_int bytes = kernlift_room_for(mirror->range);
    mirror->origin = kernlift_aligned(mirror->range.first);
    if (mirror->is_shared)
        return kernlift_wrap_block(ledger->task, &mirror->block, (kernlift_range){mirror->origin, mirror->range.end});
    if (!mirror->is_packed)
        return kernlift_take_block(ledger->task, &mirror->block, bytes);
    bytes = kernlift_aligned(bytes + KERNLIFT_ALIGNMENT - 1);
    if (!kernlift_reserve_heap(ledger, bytes))
        return 0;
    mirror->origin -= ledger->heap_used;
    ledger->heap_used += bytes;
    return 1;
}

KERNLIFT_LOCAL int kernlift_make_before(kernlift_ledger *ledger, kernlift_mirror *mirror)
{
    return mirror->before.buffer ||
           kernlift_take_block(ledger->task, &mirror->before, kernlift_room_for(mirror->range));
}

KERNLIFT_LOCAL int kernlift_absorb_mirror(kernlift_ledger *ledger, kernlift_mirror *mirror, const kernlift_mirror *old)
{
    kernlift_int first = old->range.first, bytes = kernlift_bytes(old->range);
    int has_data = kernlift_meets(&ledger->valid, old->range) || kernlift_meets(&ledger->written, old->range);
    if (has_data && !old->is_shared &&
        !kernlift_copy_on_device(ledger->task, kernlift_buffer_of(ledger, mirror), first - mirror->origin,
                                 kernlift_buffer_of(ledger, old), first - old->origin, bytes))
        return 0;
    return !old->before.buffer ||
           (kernlift_make_before(ledger, mirror) &&
            kernlift_copy_on_device(ledger->task, mirror->before.buffer, first - kernlift_aligned(mirror->range.first),
                                    old->before.buffer, first - kernlift_aligned(first), bytes));
}

KERNLIFT_INTERNAL void kernlift_drop_mirror(kernlift_mirror *mirror)
{
    kernlift_return_block(&mirror->block);
    kernlift_return_block(&mirror->before);
}

/* A window that creeps outward would otherwise be copied again for each nest. */
KERNLIFT_LOCAL kernlift_range kernlift_with_slack(const kernlift_ledger *ledger, kernlift_range range,
                                                  kernlift_int first, kernlift_int last)
{
    const kernlift_mirror *mirrors = ledger->mirrors.at;
    kernlift_int slack = kernlift_min(kernlift_bytes(range) / 2, 16 << 20);
    if (kernlift_room_for(range) + 2 * slack + KERNLIFT_ALIGNMENT + 8 > kernlift_the_device.sizes.buffer_kb << 10)
        return range;
    if (range.first < mirrors[first].range.first)
        range.first = kernlift_max(range.first - slack, first ? mirrors[first - 1].range.end : 0);
    if (range.end > mirrors[last - 1].range.end)
        range.end = kernlift_min(range.end + slack,
                                 last < ledger->mirrors.count ? mirrors[last].range.first : KERNLIFT_INT_MAX);
    return range;
}

KERNLIFT_INTERNAL int kernlift_cover(kernlift_ledger *ledger, kernlift_range range, int purpose)
{
    int may_share = kernlift_the_device.sizes.share_memory && !ledger->is_resident && (ledger->is_in_place || !purpose);
    kernlift_mirror fresh = {range, {0, 0}, 0, {0, 0}, may_share, (purpose & KERNLIFT_FOR_PACKING) != 0, 0};
    kernlift_int first = KERNLIFT_SEARCH(ledger->mirrors, range.first), last = first;
    for (; last < ledger->mirrors.count && ledger->mirrors.at[last].range.first < range.end; last++) {
        const kernlift_mirror *old = &ledger->mirrors.at[last];
        fresh.range = kernlift_hull(fresh.range, old->range);
        fresh.is_shared &= old->is_shared;
        fresh.is_packed |= old->is_packed;
    }
    if (last == first + 1) {
        const kernlift_mirror *old = &ledger->mirrors.at[first];
        if (kernlift_bytes(old->range) == kernlift_bytes(fresh.range) && old->is_shared == fresh.is_shared &&
            old->is_packed == fresh.is_packed)
            return 1;
    }
    if (last > first && !fresh.is_shared)
        fresh.range = kernlift_with_slack(ledger, fresh.range, first, last);
    if (!KERNLIFT_RESERVE(ledger->mirrors, ledger->mirrors.count + 1) || !kernlift_place_mirror(ledger, &fresh))
        return kernlift_is_going(ledger->task);
    for (kernlift_int i = first; i < last; i++)
        if (!kernlift_absorb_mirror(ledger, &fresh, &ledger->mirrors.at[i])) {
            kernlift_drop_mirror(&fresh);
            return 0;
        }
    kernlift_disturb(ledger, fresh.range);
    for (kernlift_int i = first; i < last; i++)
        kernlift_drop_mirror(&ledger->mirrors.at[i]);
    KERNLIFT_SPLICE(ledger->mirrors, first, last - first, 1);
    ledger->mirrors.at[first] = fresh;
    return !ledger->task->has_failed;
}

/* It saves the whole unsaved stretch around each piece, so that a span which grows with each nest costs one copy. */
KERNLIFT_INTERNAL int kernlift_save(kernlift_ledger *ledger, kernlift_range range)
{
    for (kernlift_range piece; kernlift_next_out(&ledger->saved, &range, &piece);) {
        kernlift_mirror *mirror = kernlift_mirror_of(ledger, piece);
        kernlift_range stretch = mirror->range;
        kernlift_int next = KERNLIFT_SEARCH(ledger->saved, piece.first);
        if (next > 0)
            stretch.first = kernlift_max(stretch.first, ledger->saved.at[next - 1].end);
        if (next < ledger->saved.count)
            stretch.end = kernlift_min(stretch.end, ledger->saved.at[next].first);
        if (!kernlift_make_before(ledger, mirror) ||
            !kernlift_copy_on_device(
                ledger->task, mirror->before.buffer, stretch.first - kernlift_aligned(mirror->range.first),
                kernlift_buffer_of(ledger, mirror), stretch.first - mirror->origin, kernlift_bytes(stretch)))
            return 0;
        kernlift_set saved = {0};
        while (kernlift_next_in(&ledger->valid, &stretch, &piece))
            kernlift_add(&saved, piece);
        kernlift_add_all(&ledger->saved, &saved);
        kernlift_free(saved.at);
    }
    return 1;
}
