/* Decides which calls go in pieces, and which of a nest's arrays.
 *
 * A call goes in pieces if its arrays exceed the device, or if it is one large nest, whose transfers can then overlap
 * each other and its kernels. Such a call holds nothing from one nest to the next. Its results reach the program's
 * memory before it ends, so that is allowed only if the rehearsal has seen all of it pass, and fit. Otherwise only
 * arrays that are not written are divided, and a lack of memory still sends the call to the host. */
#include "region.h"

enum {
    KERNLIFT_LEAST_PIECES = 4,
    KERNLIFT_BLOCK_SPARE = 8192, /* the most that a block adds to what is asked of it */
    /* Each live piece may have a copy to find its changes by, and a block from the pool may be twice too large. */
    KERNLIFT_PIECE_COPIES = 4 * KERNLIFT_LIVE_PIECES
};

/* What a nest needs of the device's memory. */
typedef struct kernlift_demand {
    double whole, widest;          /* the arrays that are not divided, and the largest buffer among them */
    double divided;                /* the others */
    double per_iteration, besides; /* a piece of those */
} kernlift_demand;

KERNLIFT_LOCAL int kernlift_same_range(kernlift_range a, kernlift_range b)
{
    return a.first == b.first && a.end == b.end;
}

KERNLIFT_LOCAL int kernlift_windows_meet(const kernlift_window *a, const kernlift_window *b)
{
    return !kernlift_is_empty(kernlift_common(a->range, b->range));
}

KERNLIFT_LOCAL int kernlift_is_divisible(const kernlift_run *run, const kernlift_window *window, int may_commit)
{
    const kernlift_nest *nest = &run->nest;
    const kernlift_array *array = window->array;
    kernlift_int step = kernlift_max(array->step, -array->step), strided_writes = 0;
    if (!step || nest->iterations < KERNLIFT_LEAST_PIECES || nest->has_rows || array->probed_how ||
        kernlift_is_empty(window->range) || (double)step * (double)nest->iterations > 0x1p57 ||
        kernlift_bytes(array->reach) > kernlift_bytes(window->range) / 2)
        return 0;
    for (kernlift_int i = 0; i < nest->array_count; i++) {
        const kernlift_window *other = &nest->windows.at[i];
        if ((other->base != window->base && !kernlift_windows_meet(window, other)) ||
            (!window->is_written && !kernlift_may_change(other)))
            continue;
        /* No piece may hold what another writes, under any name. */
        if (!may_commit || kernlift_bytes(array->reach) > step || other->base != window->base ||
            other->array->probed_how || other->array->step != array->step ||
            !kernlift_same_range(other->array->reach, array->reach) ||
            !kernlift_same_range(other->range, window->range))
            return 0;
    }
    for (kernlift_int i = 0; i < nest->stated_accesses; i++)
        strided_writes += nest->accesses.at[i].how & KERNLIFT_WRITE && nest->accesses.at[i].box.axes;
    return strided_writes <= KERNLIFT_MOST_BOXES &&
           (may_commit || (!kernlift_meets(&run->ledger.written, window->range) &&
                           !kernlift_meets(&run->ledger.stored, window->range)));
}

/* Also sets each array's `is_divided`, to 0 unless `divides`. */
KERNLIFT_LOCAL kernlift_demand kernlift_demand_of(kernlift_run *run, int divides, int may_commit)
{
    const kernlift_nest *nest = &run->nest;
    kernlift_demand demand = {0, 0, 0, 0, 0};
    int do_meet = 0;
    for (kernlift_int i = 0; i < nest->array_count; i++) {
        const kernlift_window *window = &nest->windows.at[i];
        kernlift_array *array = window->array;
        double bytes = kernlift_is_empty(window->range) ? 0 : (double)kernlift_bytes(window->range);
        if ((array->is_divided = divides && kernlift_is_divisible(run, window, may_commit))) {
            demand.divided += bytes;
            demand.per_iteration += (double)kernlift_max(array->step, -array->step);
            demand.besides += (double)kernlift_bytes(array->reach) + KERNLIFT_BLOCK_SPARE;
            continue;
        }
        demand.whole += bytes + KERNLIFT_BLOCK_SPARE;
        demand.widest = kernlift_greater(demand.widest, bytes + KERNLIFT_ALIGNMENT + 8);
        for (kernlift_int j = 0; j < i; j++)
            do_meet |= !nest->arrays.at[j]->is_divided && kernlift_windows_meet(window, &nest->windows.at[j]);
    }
    /* Windows that meet are copied into one buffer, with room to grow. */
    if (do_meet) {
        demand.widest = demand.whole;
        demand.whole *= 4;
    }
    for (kernlift_int i = 0; i < nest->stated_accesses; i++) {
        const kernlift_access *access = &nest->accesses.at[i];
        if (access->how & KERNLIFT_MAY_WRITE && access->window >= 0 && !nest->arrays.at[access->window]->is_divided)
            demand.whole += (double)kernlift_bytes(nest->windows.at[access->window].range) * (1 + 3 * do_meet);
    }
    return demand;
}

/* The rest is for the driver, and for what a rehearsal does not see. */
KERNLIFT_LOCAL double kernlift_spare_bytes(const kernlift_run *run)
{
    const kernlift_device *device = &kernlift_the_device;
    kernlift_int unused = (device->sizes.device_kb << 10) - (device->held_bytes - device->pooled_bytes);
    return 0.75 * (double)unused - run->forecast.scratch_bytes;
}

KERNLIFT_INTERNAL int kernlift_call_fits(const kernlift_run *run)
{
    const kernlift_forecast *forecast = &run->forecast;
    double bytes = forecast->scratch_bytes + (double)kernlift_total(&run->ledger.maybe);
    for (kernlift_int i = 0; i < forecast->windows.count; i++) {
        kernlift_int own = kernlift_bytes(forecast->windows.at[i]);
        if (own + KERNLIFT_ALIGNMENT + 8 > run->sizes->buffer_kb << 10)
            return 0;
        bytes += (double)own + KERNLIFT_BLOCK_SPARE;
    }
    return kernlift_works_in_place(run) || bytes <= 0.9 * 1024 * (double)run->sizes->device_kb;
}

KERNLIFT_LOCAL int kernlift_divides_all(const kernlift_run *run) { return run->sizes->piece_kb == 0; }

KERNLIFT_LOCAL double kernlift_overlapping_pieces(const kernlift_run *run, double bytes)
{
    if (kernlift_divides_all(run))
        return 2 * KERNLIFT_LIVE_PIECES;
    if (run->sizes->share_memory || run->nest.is_slower_in_pieces)
        return 0;
    return kernlift_least(bytes / 1024 / (double)run->sizes->piece_kb,
                          run->forecast.elements / (double)run->sizes->piece_items);
}

KERNLIFT_INTERNAL void kernlift_divide_call(kernlift_run *run)
{
    const kernlift_forecast *forecast = &run->forecast;
    int is_sure = !forecast->is_late && !forecast->has_probes && !kernlift_verifying();
    run->goes_in_pieces = !kernlift_call_fits(run) || kernlift_divides_all(run) ||
                          (is_sure && !run->region && run->tally.nests == 1 &&
                           kernlift_overlapping_pieces(run, forecast->divisible_bytes) >= KERNLIFT_LEAST_PIECES);
    if (run->goes_in_pieces && run->region)
        kernlift_evict_all(run->region);
    run->may_commit_early = run->goes_in_pieces && is_sure && forecast->least_bytes <= kernlift_spare_bytes(run) &&
                            forecast->least_buffer <= 1024 * (double)run->sizes->buffer_kb;
}

KERNLIFT_INTERNAL void kernlift_survey_nest(kernlift_run *run)
{
    kernlift_forecast *forecast = &run->forecast;
    kernlift_demand demand = kernlift_demand_of(run, 1, 1);
    double piece = demand.per_iteration + demand.besides;
    forecast->least_bytes = kernlift_greater(forecast->least_bytes, demand.whole + KERNLIFT_PIECE_COPIES * piece);
    forecast->least_buffer = kernlift_greater(forecast->least_buffer, kernlift_greater(demand.widest, piece));
    forecast->divisible_bytes = demand.divided;
    for (kernlift_int i = 0; i < run->nest.array_count; i++) {
        run->nest.arrays.at[i]->is_divided = 0;
        forecast->has_probes |= run->nest.arrays.at[i]->probed_how;
    }
}

KERNLIFT_INTERNAL void kernlift_divide_nest(kernlift_run *run)
{
    enum { whole_groups = 256 };
    kernlift_nest *nest = &run->nest;
    double spare = kernlift_spare_bytes(run), largest = 1024 * (double)run->sizes->buffer_kb;
    kernlift_demand undivided = kernlift_demand_of(run, 0, 0);
    kernlift_demand demand = kernlift_demand_of(run, 1, run->may_commit_early);
    double pieces = kernlift_overlapping_pieces(run, demand.divided);
    if (pieces < KERNLIFT_LEAST_PIECES)
        pieces = 1;
    /* A block from the pool could be larger than is reckoned with. */
    if (2 * undivided.whole > spare)
        kernlift_shrink_pool(0);
    if (demand.divided < 1 || (pieces < 2 && undivided.whole <= spare && undivided.widest <= largest)) {
        kernlift_demand_of(run, 0, 0);
        return;
    }
    double room = kernlift_least((spare - demand.whole) / KERNLIFT_PIECE_COPIES, largest);
    double most = kernlift_least((room - demand.besides) / demand.per_iteration, (double)nest->iterations / pieces);
    nest->piece_iterations = (kernlift_int)kernlift_greater(most, 1);
    if (nest->piece_iterations > 16 * whole_groups)
        nest->piece_iterations -= nest->piece_iterations % whole_groups;
    KERNLIFT_LOG("%s: %ld iterations go in %ld pieces", run->mark->name, nest->iterations,
                 kernlift_divide_up(nest->iterations, nest->piece_iterations));
}
