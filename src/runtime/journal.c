/* Undoing a call in a region, where the device may hold the only copy of what the call overwrites. */
#include "region.h"

KERNLIFT_INTERNAL void kernlift_open_journal(kernlift_journal *journal, int takes_snapshots)
{
    journal->takes_snapshots = takes_snapshots;
    journal->is_irreversible = journal->has_books = 0;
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

KERNLIFT_INTERNAL int kernlift_journal_rewrite(kernlift_journal *journal, kernlift_ledger *ledger, kernlift_range range)
{
    const kernlift_set *only_copies = journal->has_books ? &journal->earlier.written : &ledger->written;
    if (!journal->takes_snapshots) {
        journal->is_irreversible |= kernlift_meets(only_copies, range);
        return 1;
    }
    for (kernlift_range rest = range, unkept, piece; kernlift_next_out(&journal->kept, &rest, &unkept);) {
        const kernlift_mirror *mirror = 0;
        if (kernlift_next_in(only_copies, &unkept, &range))
            mirror = kernlift_next_mirrored(ledger, &range, &piece);
        if (mirror && !kernlift_take_snapshot(journal, ledger, mirror, piece))
            return 0;
        rest.first = mirror ? piece.end : rest.first;
    }
    return 1;
}

KERNLIFT_INTERNAL int kernlift_journal_write(kernlift_journal *journal, kernlift_ledger *ledger, kernlift_range range)
{
    if (!journal->has_books) {
        KERNLIFT_COPY_LIST(journal->earlier.written, ledger->written);
        KERNLIFT_COPY_LIST(journal->earlier.dense, ledger->dense);
        KERNLIFT_COPY_LIST(journal->earlier.maybe, ledger->maybe);
        KERNLIFT_COPY_LIST(journal->earlier.boxes, ledger->boxes);
        journal->has_books = kernlift_is_going(ledger->task);
    }
    return journal->has_books && kernlift_journal_rewrite(journal, ledger, range);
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
    if (!journal->has_books)
        return;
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
