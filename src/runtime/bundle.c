/* Sends many small uploads as one, which a kernel then spreads out. The ends of rows come in their thousands. */
#include "ledger.h"

enum { KERNLIFT_FEWEST_BUNDLED = 32, KERNLIFT_LARGEST_BUNDLED = 16384, KERNLIFT_ITEMS_PER_PARCEL = 32 };

KERNLIFT_LOCAL int kernlift_joins_bundle(const kernlift_transfer *transfer, kernlift_handle buffer)
{
    return transfer->buffer == buffer && kernlift_bytes(transfer->range) <= KERNLIFT_LARGEST_BUNDLED;
}

/* A bundle has three numbers for each parcel (its places in the buffer and in the bundle, and its bytes), then the
 * contents. The parcels are taken out of the list. */
KERNLIFT_LOCAL void kernlift_send_bundle(kernlift_ledger *ledger, kernlift_handle buffer, kernlift_int count,
                                         kernlift_int bytes)
{
    kernlift_int at = 3 * count * KERNLIFT_SIZEOF(kernlift_int), left = 0;
    kernlift_int *bundle = kernlift_allocate(at + bytes), *entry = bundle;
    kernlift_block block = {0, 0};
    for (kernlift_int i = 0; bundle && i < ledger->parcels.count; i++) {
        const kernlift_transfer *transfer = &ledger->parcels.at[i].transfer;
        if (!kernlift_joins_bundle(transfer, buffer)) {
            ledger->parcels.at[left++] = ledger->parcels.at[i];
            continue;
        }
        if (transfer->exchange)
            transfer->exchange(transfer, transfer->range, (char *)bundle + at, 0);
        else
            kernlift_move((char *)bundle + at, (const char *)transfer->range.first, kernlift_bytes(transfer->range));
        *entry++ = transfer->range.first - transfer->origin;
        *entry++ = at;
        at += *entry++ = kernlift_bytes(transfer->range);
    }
    ledger->parcels.count = left;
    if (kernlift_is_going(ledger->task) && kernlift_take_block(ledger->task, &block, at) &&
        kernlift_exchange(ledger->task, 1, block.buffer, 0, bundle, at)) {
        const kernlift_handle buffers[] = {buffer, block.buffer};
        const kernlift_int numbers[] = {count, KERNLIFT_ITEMS_PER_PARCEL};
        kernlift_run_helper(ledger->task, "spread", count * KERNLIFT_ITEMS_PER_PARCEL, 2, buffers, 2, numbers);
    }
    kernlift_return_block(&block);
    kernlift_free(bundle);
}

/* A mirror's parcels follow each other. */
KERNLIFT_INTERNAL void kernlift_bundle_uploads(kernlift_ledger *ledger)
{
    for (kernlift_int first = 0; first + KERNLIFT_FEWEST_BUNDLED <= ledger->parcels.count;) {
        kernlift_handle buffer = ledger->parcels.at[first].transfer.buffer;
        kernlift_int count = 0, bytes = 0;
        for (kernlift_int i = 0; i < ledger->parcels.count; i++)
            if (kernlift_joins_bundle(&ledger->parcels.at[i].transfer, buffer))
                count++, bytes += kernlift_bytes(ledger->parcels.at[i].transfer.range);
        if (count >= KERNLIFT_FEWEST_BUNDLED)
            kernlift_send_bundle(ledger, buffer, count, bytes);
        while (first < ledger->parcels.count && ledger->parcels.at[first].transfer.buffer == buffer)
            first++;
    }
}
