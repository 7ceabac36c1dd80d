/* Brings back exactly the bytes that were written.
 *
 * Ranges come down whole, and the written bytes are picked out of them on the host. A thin box is first packed on the
 * device. Where only some elements may have changed, a mask from the device says which. */
#include "ledger.h"

KERNLIFT_INTERNAL kernlift_int kernlift_shift(const kernlift_shadows *shadows, kernlift_int address)
{
    const kernlift_shadow *shadow = shadows->count ? &shadows->at[KERNLIFT_SEARCH(*shadows, address)] : 0;
    return shadow ? (kernlift_int)shadow->bytes - shadow->range.first : 0;
}

/* The first bit from `bit` on that differs from `same`, which is all zeros or all ones; at most `end`. */
KERNLIFT_INLINE kernlift_int kernlift_end_of_run(const unsigned char *mask, kernlift_int bit, kernlift_int end,
                                                 unsigned long same)
{
    for (; bit < end; bit = (bit | 63) + 1) {
        unsigned long word;
        __builtin_memcpy(&word, mask + (bit >> 6) * 8, sizeof word);
        if ((word = (word ^ same) >> (bit & 63)))
            return kernlift_min(end, bit + __builtin_ctzl(word));
    }
    return end;
}

static void kernlift_merge_changes(kernlift_range piece, kernlift_int start, const unsigned char *mask,
                                   kernlift_int grain, kernlift_int to, kernlift_int from)
{
    kernlift_int bit = (piece.first - start) / grain, end = kernlift_divide_up(piece.end - start, grain);
    while ((bit = kernlift_end_of_run(mask, bit, end, 0)) < end) {
        kernlift_int after = kernlift_end_of_run(mask, bit, end, ~0UL);
        kernlift_range run = kernlift_common(piece, (kernlift_range){start + bit * grain, start + after * grain});
        __builtin_memcpy((char *)(run.first + to), (char *)(run.first + from), (kernlift_size_t)kernlift_bytes(run));
        bit = after;
    }
}

KERNLIFT_LOCAL void kernlift_pick_written(const kernlift_transfer *transfer, kernlift_range chunk, char *bytes,
                                          const unsigned char *mask)
{
    const kernlift_parcel *parcel = (const kernlift_parcel *)transfer;
    const kernlift_ledger *ledger = transfer->context;
    kernlift_int to = transfer->shift, from = (kernlift_int)bytes - chunk.first;
    kernlift_range own = kernlift_common(chunk, parcel->range), rest, piece;
    for (rest = own; kernlift_next_in(&ledger->dense, &rest, &piece);)
        kernlift_move((char *)(piece.first + to), (char *)(piece.first + from), kernlift_bytes(piece));
    for (rest = own; ledger->boxes.count && kernlift_next_in(&ledger->written, &rest, &piece);)
        for (kernlift_int i = 0; i < ledger->boxes.count; i++)
            kernlift_box_copy(&ledger->boxes.at[i], piece, to, from);
    for (rest = own; transfer->mask && kernlift_next_in(&ledger->maybe, &rest, &piece);)
        kernlift_merge_changes(piece, chunk.first, mask, transfer->grain, to, from);
}

KERNLIFT_LOCAL void kernlift_unpack_box(const kernlift_transfer *transfer, kernlift_range chunk, char *bytes,
                                        const unsigned char *mask)
{
    const kernlift_box *box = transfer->context;
    (void)mask;
    for (kernlift_int at = chunk.first, count; at < chunk.end; at += count) {
        kernlift_int address = box->span.first + at % box->run, index = at / box->run;
        for (int i = 0; i < box->axes; index /= box->axis[i++].count)
            address += index % box->axis[i].count * box->axis[i].stride;
        count = kernlift_min(box->run - at % box->run, chunk.end - at);
        kernlift_move((char *)(address + transfer->shift), bytes + (at - chunk.first), count);
    }
}

KERNLIFT_LOCAL kernlift_parcel *kernlift_new_parcel(kernlift_ledger *ledger, kernlift_int shift, const void *context)
{
    kernlift_parcel parcel = {{.shift = shift, .context = context, .may_return_early = 1}, {0, 0}, {0, 0}};
    return KERNLIFT_PUSH(ledger->parcels, parcel) ? &ledger->parcels.at[ledger->parcels.count - 1] : 0;
}

/* Copying threads must not meet, so the runs of a packed box must be distinct. */
KERNLIFT_LOCAL int kernlift_is_thin(const kernlift_ledger *ledger, const kernlift_box *box, kernlift_range clip)
{
    kernlift_axis axis[KERNLIFT_BOX_AXES + 1] = {{box->run, 1}};
    const kernlift_mirror *mirror = kernlift_mirror_of(ledger, box->span);
    kernlift_int span = kernlift_bytes(box->span);
    __builtin_memcpy(axis + 1, box->axis, sizeof box->axis);
    return span > 32 * KERNLIFT_NEAR && kernlift_box_bytes(box) < span / kernlift_the_device.sizes.thin_ratio &&
           kernlift_distinct(box->axes + 1, axis) && mirror->range.first <= box->span.first &&
           mirror->range.end >= box->span.end &&
           kernlift_bytes(kernlift_common(box->span, clip)) == span && kernlift_covers(&ledger->written, box->span);
}

KERNLIFT_LOCAL void kernlift_pack_box(kernlift_ledger *ledger, kernlift_parcel *parcel, const kernlift_box *box)
{
    const kernlift_mirror *mirror = kernlift_mirror_of(ledger, box->span);
    kernlift_int bytes = kernlift_box_bytes(box);
    kernlift_int number[] = {box->span.first - mirror->origin, bytes, box->run, 1, 0, 1, 0, 1, 0, 0};
    if (!parcel || !kernlift_take_block(ledger->task, &parcel->temporary, bytes))
        return;
    for (int i = 0; i < box->axes; i++) {
        number[3 + 2 * i] = i < 3 ? box->axis[i].count : box->axis[i].stride;
        if (i < 3)
            number[4 + 2 * i] = box->axis[i].stride;
    }
    kernlift_handle buffer[] = {parcel->temporary.buffer, kernlift_buffer_of(ledger, mirror)};
    kernlift_run_helper(ledger->task, "gather", bytes, 2, buffer, 10, number);
    parcel->transfer.buffer = parcel->temporary.buffer;
    parcel->transfer.range = (kernlift_range){0, bytes};
    parcel->transfer.exchange = kernlift_unpack_box;
}

KERNLIFT_LOCAL void kernlift_pack_range(kernlift_ledger *ledger, kernlift_parcel *parcel, const kernlift_mirror *mirror,
                                        kernlift_range range)
{
    if (!parcel)
        return;
    kernlift_transfer *transfer = &parcel->transfer;
    transfer->buffer = kernlift_buffer_of(ledger, mirror);
    transfer->origin = mirror->origin;
    transfer->range = parcel->range = range;
    if (kernlift_covers(&ledger->dense, range))
        return;
    transfer->exchange = kernlift_pick_written;
    if (!kernlift_meets(&ledger->maybe, range))
        return;
    kernlift_int start = range.first & -8, words = kernlift_divide_up(range.end - start, 8);
    kernlift_int mask_bytes = kernlift_divide_up(words, ledger->grain);
    if (!kernlift_take_block(ledger->task, &parcel->temporary, mask_bytes))
        return;
    kernlift_handle buffer[] = {parcel->temporary.buffer, transfer->buffer, mirror->before.buffer};
    kernlift_int number[] = {start - mirror->origin, start - kernlift_aligned(mirror->range.first), words,
                             ledger->grain};
    kernlift_run_helper(ledger->task, "changes", mask_bytes, 3, buffer, 4, number);
    transfer->mask = parcel->temporary.buffer;
    transfer->range.first = start;
    transfer->grain = ledger->grain;
}

KERNLIFT_LOCAL void kernlift_gather_ranges(kernlift_set *ranges, const kernlift_set *set, kernlift_range clip)
{
    for (kernlift_range piece; kernlift_next_in(set, &clip, &piece);)
        kernlift_add_near(ranges, piece, KERNLIFT_NEAR);
}

KERNLIFT_LOCAL void kernlift_pack_parcels(kernlift_ledger *ledger, kernlift_range clip, const kernlift_shadows *shadows)
{
    kernlift_set ranges = {0};
    const kernlift_mirror *mirror;
    kernlift_gather_ranges(&ranges, &ledger->dense, clip);
    kernlift_gather_ranges(&ranges, &ledger->maybe, clip);
    for (kernlift_int i = 0; i < ledger->boxes.count; i++)
        if (!kernlift_is_thin(ledger, &ledger->boxes.at[i], clip))
            kernlift_gather_ranges(&ranges, &ledger->written, kernlift_common(ledger->boxes.at[i].span, clip));
    for (kernlift_int i = 0; i < ledger->boxes.count; i++) {
        const kernlift_box *box = &ledger->boxes.at[i];
        if (kernlift_is_thin(ledger, box, clip) && !kernlift_covers(&ranges, box->span) &&
            kernlift_is_going(ledger->task))
            kernlift_pack_box(ledger, kernlift_new_parcel(ledger, kernlift_shift(shadows, box->span.first), box), box);
    }
    for (kernlift_int i = 0; i < ranges.count && kernlift_is_going(ledger->task); i++)
        for (kernlift_range rest = ranges.at[i], piece; (mirror = kernlift_next_mirrored(ledger, &rest, &piece));)
            if (kernlift_meets(&ledger->written, piece))
                kernlift_pack_range(ledger, kernlift_new_parcel(ledger, kernlift_shift(shadows, piece.first), ledger),
                                    mirror, piece);
    kernlift_free(ranges.at);
}

KERNLIFT_INTERNAL void kernlift_start_download(kernlift_ledger *ledger, kernlift_range clip,
                                               const kernlift_shadows *shadows, int *has_begun)
{
    kernlift_task *task = ledger->task;
    if (!ledger->is_in_place)
        kernlift_pack_parcels(ledger, clip, shadows);
    for (kernlift_int i = 0; i < ledger->parcels.count; i++)
        kernlift_prepare_transfer(task, &ledger->parcels.at[i].transfer);
    if (kernlift_finish(task) && kernlift_is_going(task))
        *has_begun = 1;
    for (kernlift_int i = 0; i < ledger->parcels.count; i++)
        kernlift_start_transfer(task, &ledger->parcels.at[i].transfer);
}

KERNLIFT_INTERNAL int kernlift_download(kernlift_ledger *ledger, kernlift_range clip, const kernlift_shadows *shadows,
                                        int *has_begun)
{
    kernlift_start_download(ledger, clip, shadows, has_begun);
    kernlift_end_transfers(ledger);
    if (!kernlift_finish(ledger->task) || ledger->task->has_failed)
        return 0;
    for (kernlift_int i = 0; i < ledger->stored.count; i++)
        kernlift_get_stores(ledger, ledger->stored.at[i], kernlift_shift(shadows, ledger->stored.at[i].first));
    return 1;
}
