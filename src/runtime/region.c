/* The life of a region, and how calls borrow its ledger. */
#include "region.h"

KERNLIFT_SHARED __thread kernlift_thread kernlift_here = {0};

KERNLIFT_INTERNAL kernlift_region *kernlift_open_region(void)
{
    kernlift_thread *here = &kernlift_here;
    if (!here->depth || here->suspensions)
        return 0;
    if (!here->region)
        here->region = kernlift_allocate(KERNLIFT_SIZEOF(*here->region));
    if (here->region)
        here->region->notices = 0;
    return here->region;
}

KERNLIFT_ENTRY void kernlift_run_leave(void)
{
    kernlift_region *region = kernlift_here.region;
    kernlift_close_account(&region->account);
    kernlift_hand_over(region, KERNLIFT_EVERYWHERE, 1);
    kernlift_close_ledger(&region->ledger);
    kernlift_close_ledger(&region->journal.earlier);
    kernlift_free(region->journal.kept.at);
    kernlift_free(region->journal.snapshots.at);
    kernlift_free(region->findings.at);
    kernlift_free(region->veils.at);
    kernlift_free(region);
    kernlift_here.region = 0;
    kernlift_publish(0);
}

KERNLIFT_LOCAL void kernlift_leave_at_exit(void)
{
    kernlift_here.depth = 0;
    if (kernlift_here.region && !kernlift_here.region->is_busy)
        kernlift_run_leave();
}

KERNLIFT_LOCAL void kernlift_before_fork(void)
{
    if (kernlift_here.region && !kernlift_here.region->is_busy)
        kernlift_run_notice_all(0);
}

KERNLIFT_INTERNAL void kernlift_lend_ledger(kernlift_run *run)
{
    kernlift_region *region = run->region;
    /* After the driver has started, so that it is still there when the handler runs. */
    if (!kernlift_global.guards_regions) {
        kernlift_global.guards_regions = 1;
        kernlift_atexit(kernlift_leave_at_exit);
        kernlift_at_fork(kernlift_before_fork, 0, 0);
    }
    kernlift_make_room(region, &run->forecast);
    if (!region->ledger.written.count)
        region->faults = kernlift_the_device.faults;
    region->entry = run->task.entry;
    kernlift_open_journal(&region->journal, run->forecast.may_fail_midway);
    if (!kernlift_is_going(&run->task))
        return;
    run->ledger = region->ledger;
    run->ledger.task = &run->task;
    run->ledger.is_resident = 1;
    region->ledger = (kernlift_ledger){0};
}

KERNLIFT_LOCAL void kernlift_take_ledger_back(kernlift_run *run)
{
    kernlift_close_journal(&run->region->journal);
    kernlift_drop_stores(&run->ledger);
    run->region->ledger = run->ledger;
    run->ledger = (kernlift_ledger){.task = &run->task};
}

#ifdef KERNLIFT_VERIFY

/* The host gets the original's results, so nothing is left to bring back. The comparison needs the other books. */
KERNLIFT_INTERNAL void kernlift_keep_results(kernlift_run *run)
{
    kernlift_ledger *from = &run->ledger, *to = &run->region->ledger;
    KERNLIFT_MOVE_LIST(to->mirrors, from->mirrors);
    KERNLIFT_MOVE_LIST(to->valid, from->valid);
    to->heap = from->heap;
    to->heap_used = from->heap_used;
    from->heap = (kernlift_block){0, 0};
}

/* At once: a later upload would also bring, and so hide, the host's writes that the region was not told of. */
KERNLIFT_INTERNAL void kernlift_refresh(kernlift_run *run)
{
    kernlift_ledger *ledger = &kernlift_here.region->ledger;
    const kernlift_set *changes = &run->trial->recorded;
    ledger->task = &run->task;
    ledger->is_resident = 1;
    for (kernlift_int i = 0; i < changes->count; i++) {
        kernlift_note_invalid(ledger, changes->at[i]);
        kernlift_need(ledger, changes->at[i]);
    }
    if (!kernlift_upload(ledger))
        kernlift_forget_mirrors(kernlift_here.region);
    kernlift_publish(kernlift_here.region);
}

#else

/* Stored cells go to the host now: they are often variables, which may be gone before the region ends. */
KERNLIFT_INTERNAL void kernlift_keep_results(kernlift_run *run)
{
    kernlift_ledger *ledger = &run->ledger;
    for (kernlift_int i = 0; i < ledger->stored.count; i++) {
        kernlift_get_stores(ledger, ledger->stored.at[i], 0);
        kernlift_note_clean(ledger, ledger->stored.at[i]);
    }
    for (kernlift_int i = 0; i < ledger->unsent.count; i++)
        kernlift_note_invalid(ledger, ledger->unsent.at[i]);
    kernlift_ok(&run->task, kernlift_driver_flush(kernlift_the_device.queue), "starting the kernels");
    if (!kernlift_is_going(&run->task))
        kernlift_stop_midway(run);
    /* Rows that are only written again are in the account already, and too many to go through. */
    if (run->forecast.has_rows && !run->region->journal.has_books)
        run->region->account.unknown_bytes = 0;
    else if (run->forecast.is_late)
        kernlift_account_windows(&run->region->account, ledger);
    run->region->account.binding_ns = 0;
    kernlift_take_ledger_back(run);
}

#endif

KERNLIFT_INTERNAL void kernlift_undo_call(kernlift_run *run)
{
    kernlift_roll_back(&run->region->journal, &run->ledger);
    kernlift_take_ledger_back(run);
    kernlift_bring_back(run->region, KERNLIFT_EVERYWHERE);
    kernlift_forget_mirrors(run->region);
}

KERNLIFT_LOCAL void kernlift_yield_set(kernlift_run *run, const kernlift_set *set, int is_write)
{
    for (kernlift_int i = 0; i < set->count; i++)
        kernlift_hand_over(run->region, set->at[i], is_write);
}

KERNLIFT_INTERNAL void kernlift_settle_call(kernlift_run *run, int is_done)
{
    kernlift_region *region = run->region;
    if (is_done) {
        __builtin_memset(region->neighbourhoods, 0, sizeof region->neighbourhoods);
    } else if (run->is_foreseen && !run->is_real) {
        kernlift_yield_set(run, &run->ledger.valid, 0);
        kernlift_yield_set(run, &run->ledger.written, 1);
        kernlift_yield_set(run, &run->ledger.stored, 1);
    } else if (run->is_accounted && !run->is_real) {
        kernlift_hand_over(region, KERNLIFT_EVERYWHERE, 1);
    } else {
        kernlift_run_notice_all(1);
    }
    kernlift_publish(region);
}
