/* Undoing a call in a region, where the device may hold the only copy of what the call overwrites. */
#include "region.h"

KERNLIFT_INTERNAL void kernlift_open_journal(kernlift_journal *journal, const kernlift_ledger *ledger,
                                             int takes_snapshots)
{
    KERNLIFT_COPY_LIST(journal->earlier.written, ledger->written);
    KERNLIFT_COPY_LIST(journal->earlier.dense, ledger->dense);
    KERNLIFT_COPY_LIST(journal->earlier.maybe, ledger->maybe);
    KERNLIFT_COPY_LIST(journal->earlier.boxes, ledger->boxes);
    journal->takes_snapshots = takes_snapshots;
    journal->is_irreversible = 0;
}

/* It takes ever more of the surroundings, so that a span which creeps outward costs few copies. */
KERNLIFT_LOCAL int kernlift_take_snapshot(kernlift_journal *journal, kernlift_ledger *ledger,
                                          const kernlift_mirror *mirror, kernlift_range range)
{
    kernlift_int reach = 65536L << kernlift_min(journal->snapshots.count, 24);
    kernlift_range rest = kernlift_common(mirror->range, (kernlift_range){range.first - reach, range.end + reach});
    for (kernlift_snapshot snapshot = {{0, 0}, {0, 0}}; kernlift_next_out(&journal->kept, &rest, &snapshot.range);) {
        kernlift_int bytes = kernlift_bytes(snapshot.range);
        if (!KERNLIFT_RESERVE(journal->snapshots, journal->snapshots.count + 1) ||
            !kernlift_take_block(ledger->task, &snapshot.block, bytes))
            return kernlift_is_going(ledger->task);
        if (!kernlift_copy_on_device(ledger->task, snapshot.block.buffer, 0, kernlift_buffer_of(ledger, mirror),
                                     snapshot.range.first - mirror->origin, bytes)) {
            kernlift_return_block(&snapshot.block);
            return 0;
        }
        journal->snapshots.at[journal->snapshots.count++] = snapshot;
        kernlift_add(&journal->kept, snapshot.range);
    }
    return kernlift_is_going(ledger->task);
}

KERNLIFT_INTERNAL int kernlift_journal_write(kernlift_journal *journal, kernlift_ledger *ledger, kernlift_range range)
{
    const kernlift_mirror *mirror;
    for (kernlift_range only_copy, piece; kernlift_next_in(&journal->earlier.written, &range, &only_copy);) {
        journal->is_irreversible |= !journal->takes_snapshots;
        while (journal->takes_snapshots && (mirror = kernlift_next_mirrored(ledger, &only_copy, &piece)))
            if (!kernlift_covers(&journal->kept, piece) && !kernlift_take_snapshot(journal, ledger, mirror, piece))
                return 0;
    }
    return 1;
}

KERNLIFT_INTERNAL void kernlift_roll_back(kernlift_journal *journal, kernlift_ledger *ledger)
{
    for (kernlift_int i = 0; i < journal->snapshots.count; i++) {
        const kernlift_snapshot *snapshot = &journal->snapshots.at[i];
        const kernlift_mirror *mirror = kernlift_mirror_of(ledger, snapshot->range);
        kernlift_the_device.faults += !kernlift_copy_on_device(
            ledger->task, kernlift_buffer_of(ledger, mirror), snapshot->range.first - mirror->origin,
            snapshot->block.buffer, 0, kernlift_bytes(snapshot->range));
    }
    KERNLIFT_MOVE_LIST(ledger->written, journal->earlier.written);
    KERNLIFT_MOVE_LIST(ledger->dense, journal->earlier.dense);
    KERNLIFT_MOVE_LIST(ledger->maybe, journal->earlier.maybe);
    KERNLIFT_MOVE_LIST(ledger->boxes, journal->earlier.boxes);
}

KERNLIFT_INTERNAL void kernlift_close_journal(kernlift_journal *journal)
{
    for (kernlift_int i = 0; i < journal->snapshots.count; i++)
        kernlift_return_block(&journal->snapshots.at[i].block);
    journal->snapshots.count = journal->kept.count = 0;
}
