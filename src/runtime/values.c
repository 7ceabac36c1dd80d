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
    run->forecast.may_repeat |= use == KERNLIFT_STEERS;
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
    if (run->is_real && run->region)
        kernlift_forget_findings(run->region, range);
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
    if (!run->is_real)
        (run->forecast.has_guessed ? kernlift_add : kernlift_remove)(&run->forecast.unknown, range);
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
    return run->is_real ? kernlift_exchange(&run->task, 0, from->block.buffer, offset, value, bytes)
                        : kernlift_guess(run, value, bytes, use);
}

/* In the time that one compute unit takes for a step of one iteration in a large tile. */
KERNLIFT_LOCAL double kernlift_tiling_time(const kernlift_sizes *sizes, double tiles, kernlift_int side,
                                           kernlift_int steps, kernlift_int parts)
{
    enum { large = 128, steps_of_overhead = 32, steps_for_a_part = 64, launch = 600000 };
    double groups = tiles * (double)parts, cells = (double)(side * side), waves = groups / (double)sizes->units;
    /* A group that has a unit to itself waits for memory, and the last wave takes as long as a full one. */
    waves = waves <= 1 ? (side < large ? 1.5 : 1.2) : waves < 1e6 ? (double)(kernlift_int)(waves + 0.999) : waves;
    double walk = waves * cells * (double)(kernlift_divide_up(steps, parts) + steps_of_overhead);
    return walk * (side < large ? (double)sizes->small_tile_percent / 100 : 1) +
           (parts > 1 ? launch + groups * cells * steps_for_a_part / (double)sizes->units : 0);
}

KERNLIFT_ENTRY kernlift_int kernlift_run_tile_side(void *state, const kernlift_int *shape, kernlift_int least_side,
                                                   kernlift_int most_side, int may_split, kernlift_int *parts)
{
    const kernlift_sizes *sizes = ((const kernlift_run *)state)->sizes;
    const kernlift_int longest = 1 << 30, steps = shape[3];
    for (int d = 0; d < 4; d++)
        if (shape[d] < 1 || shape[d] > longest)
            return 0;
    /* The kernels count their groups, and the parts of sums, in 32 bits. */
    double cells = (double)shape[0] * (double)shape[1] * (double)shape[2];
    kernlift_int most_parts = may_split ? (kernlift_int)((double)(longest / 64) / cells) : 0;
    kernlift_int narrowest = kernlift_min(shape[0], shape[1]), best = 0;
    int suits = narrowest >= sizes->tile_narrowest && steps >= sizes->tile_shortest;
    if (cells / (double)kernlift_min(narrowest, 64) > (double)longest)
        return 0;
    if (sizes->tile < 2 && (sizes->blocks > 1 || (sizes->blocks && suits)))
        return 1;
    if (sizes->tile < 2 && !(sizes->tile && suits))
        return 0;

    if (sizes->tile_side)
        least_side = most_side = sizes->tile_side < most_side ? least_side : most_side;
    kernlift_int first = kernlift_max(1, kernlift_min(sizes->tile_parts, most_parts));
    kernlift_int last = sizes->tile_parts ? first : kernlift_max(1, kernlift_min(most_parts, steps / 64));
    double best_time = 0, best_groups = 0;
    for (kernlift_int side = least_side; side <= most_side; side *= 2) {
        double tiles = (double)(kernlift_divide_up(shape[0], side) * kernlift_divide_up(shape[1], side) * shape[2]);
        for (kernlift_int count = first; count <= last; count += 1 + count / 16) {
            double time = kernlift_tiling_time(sizes, tiles, side, steps, count);
            if (!best || time < best_time) {
                best = side;
                best_time = time;
                best_groups = tiles * (double)count;
                *parts = count;
            }
        }
    }
    return sizes->tile > 1 || best_groups >= (double)sizes->tile_fewest ? best : 0;
}
