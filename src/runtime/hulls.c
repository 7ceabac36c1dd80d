/* Spares the probes of a nest where its region already holds all that they could find. */
#include "region.h"

KERNLIFT_ENTRY void kernlift_run_within(kernlift_array *array, kernlift_int first_byte, kernlift_int end_byte)
{
    const kernlift_int limit = 1L << 57, base = array->run->nest.windows.at[array->number].base;
    if (base > 0 && base < limit && first_byte > -limit && first_byte < end_byte && end_byte < limit)
        array->hull = (kernlift_range){base + first_byte, base + end_byte};
}

KERNLIFT_LOCAL kernlift_range kernlift_widest_window(const kernlift_window *window)
{
    return window->array->probed_how ? kernlift_hull(window->range, window->array->hull) : window->range;
}

KERNLIFT_LOCAL int kernlift_is_held(const kernlift_ledger *ledger, kernlift_range range)
{
    const kernlift_mirror *mirror = kernlift_mirror_of(ledger, range);
    return mirror && mirror->range.first <= range.first && range.end <= mirror->range.end &&
           kernlift_covers(&ledger->valid, range);
}

/* A generous window must not fail the overlap check where the true one would pass. */
KERNLIFT_LOCAL int kernlift_stands_alone(const kernlift_nest *nest, const kernlift_window *window)
{
    kernlift_range range = kernlift_widest_window(window);
    for (kernlift_int i = 0; i < nest->array_count; i++) {
        const kernlift_window *other = &nest->windows.at[i];
        if (other != window && (kernlift_may_change(window) || kernlift_may_change(other)) &&
            !kernlift_is_empty(kernlift_common(range, kernlift_widest_window(other))))
            return 0;
    }
    for (kernlift_int i = 0; i < nest->stated_accesses; i++)
        if (nest->accesses.at[i].window < 0 && !kernlift_is_empty(kernlift_common(range, nest->accesses.at[i].box.span)))
            return 0;
    return 1;
}

KERNLIFT_INTERNAL void kernlift_adopt_hulls(kernlift_run *run)
{
    kernlift_nest *nest = &run->nest;
    if (!run->region || nest->has_rows)
        return;
    for (kernlift_int i = 0; i < nest->array_count; i++) {
        const kernlift_window *window = &nest->windows.at[i];
        if (window->array->probed_how &&
            (kernlift_is_empty(window->array->hull) || !kernlift_stands_alone(nest, window) ||
             !kernlift_is_held(run->ledger.is_resident ? &run->ledger : &run->region->ledger,
                               kernlift_widest_window(window))))
            return;
    }
    for (kernlift_int i = 0; i < nest->array_count; i++)
        nest->windows.at[i].range = kernlift_widest_window(&nest->windows.at[i]);
}
