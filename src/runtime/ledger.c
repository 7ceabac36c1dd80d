/* What is valid on the device, and what has been written there. */
#include "ledger.h"

KERNLIFT_LOCAL void kernlift_order_upload(kernlift_ledger *ledger, kernlift_range range)
{
    for (kernlift_range gap; kernlift_next_out(&ledger->valid, &range, &gap);) {
        /* A box is left without the bytes between its runs only if the rehearsal saw nothing read them. */
        if (!ledger->is_rehearsal && kernlift_meets(&ledger->written, gap))
            kernlift_decline(ledger->task, "it reads memory that its rehearsal did not");
        kernlift_add(&ledger->missing, gap);
        kernlift_add(&ledger->valid, gap);
    }
}

KERNLIFT_INTERNAL void kernlift_need(kernlift_ledger *ledger, kernlift_range range)
{
    const kernlift_mirror *mirror;
    if (ledger->is_rehearsal)
        kernlift_order_upload(ledger, range);
    for (kernlift_range piece; (mirror = kernlift_next_mirrored(ledger, &range, &piece));)
        if (!mirror->is_shared)
            kernlift_order_upload(ledger, piece);
}

KERNLIFT_LOCAL void kernlift_fill_chunk(const kernlift_transfer *transfer, kernlift_range chunk, char *bytes,
                                        const unsigned char *mask)
{
    (void)mask;
    for (kernlift_range rest = chunk, piece; kernlift_next_in(transfer->context, &rest, &piece);)
        kernlift_move(bytes + (piece.first - chunk.first), (const char *)piece.first, kernlift_bytes(piece));
}

/* Pieces that lie close together go as one, with junk between them, if the device holds nothing there. */
KERNLIFT_INTERNAL void kernlift_start_upload(kernlift_ledger *ledger)
{
    kernlift_range rest = KERNLIFT_EVERYWHERE, piece;
    while (kernlift_is_going(ledger->task) && kernlift_next_in(&ledger->missing, &rest, &piece)) {
        const kernlift_mirror *mirror = kernlift_mirror_of(ledger, piece);
        kernlift_transfer transfer = {.is_upload = 1,
                                      .buffer = kernlift_buffer_of(ledger, mirror),
                                      .origin = mirror->origin,
                                      .range = kernlift_common(piece, mirror->range),
                                      .context = &ledger->missing,
                                      .may_return_early = !ledger->is_resident};
        for (kernlift_range more = {piece.end, mirror->range.end}; kernlift_next_in(&ledger->missing, &more, &piece);) {
            kernlift_range gap = {transfer.range.end, piece.first};
            if (kernlift_bytes(gap) > KERNLIFT_NEAR || kernlift_meets(&ledger->valid, gap) ||
                kernlift_meets(&ledger->written, gap))
                break;
            transfer.range.end = piece.end;
            transfer.exchange = kernlift_fill_chunk;
        }
        rest.first = transfer.range.end;
        (void)KERNLIFT_PUSH(ledger->parcels, ((kernlift_parcel){.transfer = transfer}));
    }
    kernlift_bundle_uploads(ledger);
    for (kernlift_int i = 0; i < ledger->parcels.count; i++)
        kernlift_start_transfer(ledger->task, &ledger->parcels.at[i].transfer);
}

KERNLIFT_INTERNAL void kernlift_end_transfers(kernlift_ledger *ledger)
{
    for (kernlift_int i = 0; i < ledger->parcels.count; i++) {
        kernlift_end_transfer(ledger->task, &ledger->parcels.at[i].transfer);
        kernlift_return_block(&ledger->parcels.at[i].temporary);
    }
    ledger->parcels.count = ledger->missing.count = 0;
}

KERNLIFT_INTERNAL int kernlift_upload(kernlift_ledger *ledger)
{
    if (ledger->is_rehearsal)
        return 1;
    kernlift_start_upload(ledger);
    kernlift_end_transfers(ledger);
    return kernlift_is_going(ledger->task);
}

/* The device has the pending stores of the span by now, and a kernel may replace them. */
KERNLIFT_LOCAL void kernlift_note_span(kernlift_ledger *ledger, kernlift_range span)
{
    kernlift_add(&ledger->written, span);
    if (!ledger->stored.count)
        return;
    for (kernlift_range rest = span, piece; kernlift_next_in(&ledger->stored, &rest, &piece);)
        kernlift_add(&ledger->dense, piece);
    kernlift_remove(&ledger->stored, span);
}

KERNLIFT_INTERNAL int kernlift_note_written(kernlift_ledger *ledger, const kernlift_box *written)
{
    kernlift_box box = *written;
    if (ledger->is_in_place) {
        kernlift_note_span(ledger, box.span);
        return 1;
    }
    for (kernlift_int i = ledger->boxes.count - 1; i >= 0 && box.axes; i--)
        if (kernlift_box_absorb(&box, &ledger->boxes.at[i]))
            ledger->boxes.at[i] = ledger->boxes.at[--ledger->boxes.count];
    if (box.axes && !kernlift_covers(&ledger->dense, box.span) &&
        (ledger->boxes.count == KERNLIFT_MOST_BOXES || !KERNLIFT_PUSH(ledger->boxes, box)))
        return 0;
    kernlift_note_span(ledger, written->span);
    /* The host may have taken a part of an earlier box back, and changed it since. */
    for (kernlift_range rest = box.span, piece; !box.axes && kernlift_next_in(&ledger->written, &rest, &piece);) {
        kernlift_add(&ledger->dense, piece);
        kernlift_add(&ledger->valid, piece);
    }
    return 1;
}

KERNLIFT_INTERNAL int kernlift_note_maybe_written(kernlift_ledger *ledger, kernlift_range range, kernlift_int grain)
{
    kernlift_note_span(ledger, range);
    if (ledger->is_in_place || kernlift_covers(&ledger->dense, range))
        return 1;
    kernlift_add(&ledger->maybe, range);
    ledger->grain = ledger->grain ? kernlift_min(ledger->grain, grain) : grain;
    return ledger->is_rehearsal || kernlift_save(ledger, range);
}

KERNLIFT_INTERNAL void kernlift_disturb(kernlift_ledger *ledger, kernlift_range range)
{
    const kernlift_mirror *mirror;
    for (kernlift_range piece; ledger->era && (mirror = kernlift_next_mirrored(ledger, &range, &piece));)
        if (mirror->is_packed)
            ledger->era = 0;
}

KERNLIFT_INTERNAL void kernlift_note_invalid(kernlift_ledger *ledger, kernlift_range range)
{
    kernlift_disturb(ledger, range);
    kernlift_remove(&ledger->valid, range);
}

KERNLIFT_INTERNAL void kernlift_note_clean(kernlift_ledger *ledger, kernlift_range range)
{
    if (kernlift_meets(&ledger->written, range))
        kernlift_disturb(ledger, range);
    kernlift_remove(&ledger->written, range);
    kernlift_remove(&ledger->dense, range);
    kernlift_remove(&ledger->maybe, range);
    kernlift_remove(&ledger->saved, range);
    for (kernlift_int i = ledger->boxes.count - 1; i >= 0; i--)
        if (!kernlift_meets(&ledger->written, ledger->boxes.at[i].span))
            ledger->boxes.at[i] = ledger->boxes.at[--ledger->boxes.count];
    if (!ledger->maybe.count)
        ledger->grain = 0;
}

KERNLIFT_INTERNAL int kernlift_read_current(kernlift_ledger *ledger, kernlift_range range, void *value)
{
    kernlift_int shift = (kernlift_int)value - range.first;
    if (ledger->is_in_place && kernlift_meets(&ledger->written, range) && !kernlift_finish(ledger->task))
        return 0;
    kernlift_move(value, (const char *)range.first, kernlift_bytes(range));
    if (ledger->is_in_place)
        return 1;
    for (kernlift_range rest = range, written, piece; kernlift_next_in(&ledger->written, &rest, &written);) {
        const kernlift_mirror *mirror;
        if (kernlift_covers(&ledger->stored, written))
            continue;
        kernlift_need(ledger, written);
        while (kernlift_is_going(ledger->task) && (mirror = kernlift_next_mirrored(ledger, &written, &piece)))
            kernlift_exchange(ledger->task, 0, kernlift_buffer_of(ledger, mirror), piece.first - mirror->origin,
                              (char *)(piece.first + shift), kernlift_bytes(piece));
    }
    kernlift_get_stores(ledger, range, shift);
    return kernlift_is_going(ledger->task);
}

KERNLIFT_INTERNAL void kernlift_drop_mirrors(kernlift_ledger *ledger)
{
    for (kernlift_int i = 0; i < ledger->mirrors.count; i++)
        kernlift_drop_mirror(&ledger->mirrors.at[i]);
    ledger->mirrors.count = ledger->heap_used = ledger->kept_tables = ledger->heap_number = ledger->era = 0;
    kernlift_return_block(&ledger->heap);
}

KERNLIFT_INTERNAL void kernlift_close_ledger(kernlift_ledger *ledger)
{
    void *lists[] = {ledger->mirrors.at, ledger->valid.at,  ledger->missing.at, ledger->written.at,
                     ledger->dense.at,   ledger->boxes.at,  ledger->maybe.at,   ledger->saved.at,
                     ledger->stored.at,  ledger->unsent.at, ledger->words.at,   ledger->parcels.at};
    for (kernlift_size_t i = 0; i < sizeof lists / sizeof *lists; i++)
        kernlift_free(lists[i]);
    *ledger = (kernlift_ledger){.task = ledger->task};
}
