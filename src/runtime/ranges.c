/* Sets of host addresses. */
#include "support.h"

KERNLIFT_INTERNAL kernlift_int kernlift_search(const void *items, kernlift_int count, kernlift_int item_bytes,
                                               kernlift_int address)
{
    kernlift_int low = 0;
    if (!count || ((const kernlift_range *)(const void *)((const char *)items + (count - 1) * item_bytes))->end <= address)
        return count;
    /* Without a branch on the data, which the processor could not predict. */
    for (kernlift_int half; count; count = half) {
        half = count >> 1;
        const kernlift_range *range = (const void *)((const char *)items + (low + half) * item_bytes);
        low += (count - half) & -(kernlift_int)(range->end <= address);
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
    enum { few = 32 };
    kernlift_set both = {0};
    if (more->count <= few) {
        for (kernlift_int i = 0; i < more->count; i++)
            kernlift_add(set, more->at[i]);
    } else if (KERNLIFT_RESERVE(both, set->count + more->count + 1)) {
        /* In order, so that no range has to make way for another. */
        for (kernlift_int i = 0, j = 0; i < set->count || j < more->count;) {
            int is_own = j == more->count || (i < set->count && set->at[i].first < more->at[j].first);
            kernlift_add(&both, is_own ? set->at[i++] : more->at[j++]);
        }
        KERNLIFT_MOVE_LIST(*set, both);
    }
}
