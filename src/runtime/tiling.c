/* Chooses the tiles of a contraction. */
#include "run.h"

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

/* The work-items of a CPU's tiles. A long sum is split until each core has one. */
KERNLIFT_LOCAL kernlift_int kernlift_block_groups(const kernlift_sizes *sizes, const kernlift_int *shape,
                                                  kernlift_int most_parts, kernlift_int *parts)
{
    enum { side = 96, least_steps = 256 };
    kernlift_int tiles = kernlift_divide_up(shape[0], side) * kernlift_divide_up(shape[1], side) * shape[2];
    kernlift_int wanted = kernlift_min(kernlift_max(sizes->units, 2) / tiles, shape[3] / least_steps);
    *parts = kernlift_max(1, kernlift_min(sizes->tile_parts ? sizes->tile_parts : wanted, most_parts));
    return tiles * *parts;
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
        return kernlift_block_groups(sizes, shape, most_parts, parts) > 1 || sizes->blocks > 1;
    if (sizes->tile < 2 && !(sizes->tile && suits))
        return 0;

    /* Nothing is known of the device before it starts. */
    kernlift_int local_bytes = sizes == &kernlift_global.assumed_sizes ? 0 : kernlift_the_device.facts.local_bytes;
    if (local_bytes && local_bytes < 40 << 10 && (most_side = 64) < least_side)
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
