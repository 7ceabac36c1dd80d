/* Checks, single values and scratch memory. */
#include "region.h"

KERNLIFT_ENTRY int kernlift_run_require(void *state, int holds, const char *otherwise)
{
    kernlift_run *run = state;
    run->forecast.may_fail_midway |= run->forecast.is_late && run->forecast.has_begun;
    return holds ? !run->task.has_failed : kernlift_decline(&run->task, "%s", otherwise);
}

KERNLIFT_ENTRY int kernlift_run_refute(void *state, const char *claim)
{
    kernlift_run *run = state;
#ifdef KERNLIFT_VERIFY
    if (run->trial && !run->task.has_failed)
        run->trial->false_claim = claim;
#endif
    return kernlift_decline(&run->task, "a claim is false: %s", claim);
}

/* What a rehearsal has for a value from the device. */
KERNLIFT_LOCAL int kernlift_guess(kernlift_run *run, void *value, kernlift_int bytes, int use)
{
    __builtin_memset(value, 0, (kernlift_size_t)bytes);
    run->tally.waits++;
    run->forecast.has_guessed = 1;
    if (use != KERNLIFT_RESULT) {
        run->forecast.has_begun = 1;
        kernlift_foresee_surprise(run);
    }
    run->forecast.was_steered |= use >= KERNLIFT_STEERS_ONCE;
    run->forecast.most_repeats = kernlift_max(run->forecast.most_repeats, use - KERNLIFT_STEERS_ONCE + 1);
    return use < KERNLIFT_STEERS_ONCE;
}

KERNLIFT_ENTRY int kernlift_run_load(void *state, void *value, const void *cell, kernlift_int bytes, int use)
{
    kernlift_run *run = state;
    kernlift_range range = {(kernlift_int)cell, (kernlift_int)cell + bytes};
    if (!kernlift_is_going(&run->task))
        return 0;
    if (run->is_real)
        return kernlift_read_current(&run->ledger, range, value);
    if (run->region && !kernlift_covers(&run->ledger.dense, range))
        kernlift_host_reads(cell, bytes);
    if (run->forecast.is_blind || kernlift_meets(&run->forecast.unknown, range)) {
        for (kernlift_range piece; kernlift_next_in(&run->ledger.written, &range, &piece);)
            kernlift_need(&run->ledger, piece);
        return kernlift_guess(run, value, bytes, use);
    }
    kernlift_move(value, cell, bytes);
    kernlift_get_stores(&run->ledger, range, (kernlift_int)value - range.first);
    return 1;
}

KERNLIFT_ENTRY int kernlift_run_store(void *state, const char *name, void *cell, const void *value, const char *layout)
{
    kernlift_run *run = state;
    kernlift_range range = {(kernlift_int)cell, (kernlift_int)cell + kernlift_layout_bytes(layout)};
    if (!cell)
        return kernlift_decline(&run->task, "%s is null", name);
    if (!kernlift_is_going(&run->task))
        return 0;
    run->forecast.has_begun = 1;
    if (run->is_real) {
        kernlift_forget_findings(run->findings, range);
        kernlift_disturb(&run->ledger, range);
        kernlift_leave_binding(&run->nest);
    }
    if (run->ledger.is_in_place) {
        if (kernlift_mirror_of(&run->ledger, range) && !kernlift_finish(&run->task))
            return 0;
        if (__builtin_memcmp(cell, value, (kernlift_size_t)kernlift_bytes(range)) == 0)
            return 1;
        run->has_committed = 1;
        kernlift_move(cell, value, kernlift_bytes(range));
        return 1;
    }
#ifdef KERNLIFT_VERIFY
    kernlift_record_write(run, (kernlift_record){range, name, layout, range.first, -1});
#else
    if (run->is_real && !kernlift_meets(&run->ledger.written, range) && !kernlift_meets(&run->ledger.stored, range) &&
        __builtin_memcmp(cell, value, (kernlift_size_t)kernlift_bytes(range)) == 0)
        return 1;
#endif
    /* A guess that could change a stored pointer has ended the rehearsal. */
    if (!run->is_real)
        (run->forecast.has_guessed && !kernlift_same(layout, "p") ? kernlift_add : kernlift_remove)(
            &run->forecast.unknown, range);
    for (kernlift_int i = 0; i < run->nest.windows.count && run->nest.is_bound; i++)
        run->nest.has_new_stores |= !kernlift_is_empty(kernlift_common(run->nest.windows.at[i].range, range));
    kernlift_put_store(&run->ledger, range, value);
    return kernlift_is_going(&run->task);
}

KERNLIFT_ENTRY kernlift_scratch *kernlift_run_scratch(void *state, kernlift_int bytes, int zeroed)
{
    kernlift_run *run = state;
    kernlift_scratch *scratch =
        run->is_real && !run->task.has_failed ? kernlift_allocate(KERNLIFT_SIZEOF(*scratch)) : 0;
    run->nest.scratch_bytes += (double)bytes + 4096;
    if (!scratch)
        return 0;
    scratch->next = run->nest.scratch;
    run->nest.scratch = scratch;
    bytes = (kernlift_min(kernlift_max(bytes, 1), KERNLIFT_INT_MAX - 3) + 3) & -4;
    if (kernlift_take_block(&run->task, &scratch->block, bytes) && zeroed)
        kernlift_ok(&run->task, kernlift_driver_clear(kernlift_the_device.queue, scratch->block.buffer, bytes),
                    "clearing device memory");
    return scratch;
}

KERNLIFT_ENTRY int kernlift_run_fetch(void *state, void *value, kernlift_scratch *from, kernlift_int offset,
                                      kernlift_int bytes, int use)
{
    kernlift_run *run = state;
    if (!kernlift_is_going(&run->task))
        return 0;
    run->tally.turns += use != KERNLIFT_CHECK;
    return run->is_real ? kernlift_exchange(&run->task, 0, from->block.buffer, offset, value, bytes)
                        : kernlift_guess(run, value, bytes, use);
}
