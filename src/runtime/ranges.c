/* Sets of host addresses. */
#include "support.h"

KERNLIFT_INTERNAL kernlift_int kernlift_search(const void *items, kernlift_int count, kernlift_int item_bytes,
                                               kernlift_int address)
{
    kernlift_int low = 0, high = count;
    while (low < high) {
        kernlift_int middle = (low + high) >> 1;
        const kernlift_range *range = (const void *)((const char *)items + middle * item_bytes);
        if (range->end > address)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

KERNLIFT_INTERNAL void kernlift_add_near(kernlift_set *set, kernlift_range range, kernlift_int gap)
{
    if (kernlift_is_empty(range) || !KERNLIFT_RESERVE(*set, set->count + 1))
        return;
    kernlift_int first = KERNLIFT_SEARCH(*set, range.first - gap - 1), last = first, reach = range.end + gap;
    for (; last < set->count && set->at[last].first <= reach; last++)
        range = kernlift_hull(range, set->at[last]);
    if (last - first != 1)
        KERNLIFT_SPLICE(*set, first, last - first, 1);
    set->at[first] = range;
}

KERNLIFT_INTERNAL void kernlift_add(kernlift_set *set, kernlift_range range) { kernlift_add_near(set, range, 0); }

KERNLIFT_INTERNAL void kernlift_remove(kernlift_set *set, kernlift_range range)
{
    kernlift_int first = KERNLIFT_SEARCH(*set, range.first), last = first;
    while (last < set->count && set->at[last].first < range.end)
        last++;
    if (last == first || kernlift_is_empty(range))
        return;
    kernlift_range before = {set->at[first].first, range.first}, after = {range.end, set->at[last - 1].end};
    KERNLIFT_SPLICE(*set, first, last - first, 0);
    kernlift_add(set, before);
    kernlift_add(set, after);
}

KERNLIFT_INTERNAL int kernlift_next_in(const kernlift_set *set, kernlift_range *rest, kernlift_range *piece)
{
    kernlift_int index = KERNLIFT_SEARCH(*set, rest->first);
    if (index == set->count)
        return 0;
    *piece = kernlift_common(*rest, set->at[index]);
    rest->first = piece->end;
    return !kernlift_is_empty(*piece);
}

KERNLIFT_INTERNAL int kernlift_next_out(const kernlift_set *set, kernlift_range *rest, kernlift_range *piece)
{
    kernlift_int index = KERNLIFT_SEARCH(*set, rest->first);
    for (; index < set->count && set->at[index].first <= rest->first; index++)
        rest->first = set->at[index].end;
    *piece = *rest;
    if (index < set->count)
        piece->end = kernlift_min(piece->end, set->at[index].first);
    rest->first = piece->end;
    return !kernlift_is_empty(*piece);
}

KERNLIFT_INTERNAL int kernlift_meets(const kernlift_set *set, kernlift_range range)
{
    kernlift_range piece;
    return set->count && kernlift_next_in(set, &range, &piece);
}

KERNLIFT_INTERNAL int kernlift_covers(const kernlift_set *set, kernlift_range range)
{
    kernlift_range piece;
    return !kernlift_next_out(set, &range, &piece);
}

KERNLIFT_INTERNAL kernlift_int kernlift_total(const kernlift_set *set)
{
    kernlift_int total = 0;
    for (kernlift_int i = 0; i < set->count; i++)
        total += kernlift_bytes(set->at[i]);
    return total;
}

KERNLIFT_INTERNAL kernlift_int kernlift_total_in(const kernlift_set *set, const kernlift_set *other)
{
    kernlift_int total = 0;
    for (kernlift_int i = 0; i < set->count && other->count; i++)
        for (kernlift_range rest = set->at[i], piece; kernlift_next_in(other, &rest, &piece);)
            total += kernlift_bytes(piece);
    return total;
}

KERNLIFT_INTERNAL kernlift_int kernlift_total_out(const kernlift_set *set, const kernlift_set *other)
{
    return kernlift_total(set) - kernlift_total_in(set, other);
}

KERNLIFT_INTERNAL void kernlift_add_all(kernlift_set *set, const kernlift_set *more)
{
    for (kernlift_int i = 0; i < more->count; i++)
        kernlift_add(set, more->at[i]);
}
