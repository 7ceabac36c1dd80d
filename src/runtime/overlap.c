/* Nothing that a nest writes may be reached under another name. */
#include "run.h"

/* Rows coincide only through the same pointer: equal rows at different indices would mix iterations. */
KERNLIFT_LOCAL int kernlift_windows_coincide(const kernlift_nest *nest, const kernlift_window *a,
                                             const kernlift_window *b)
{
    /* Each table has a copy of its own on the device. */
    if (a->base != b->base || a->place != b->place || a->array->has_rows || b->array->has_rows)
        return 0;
    for (const kernlift_window *p = a, *q = b; p->parent >= 0 || q->parent >= 0;) {
        if (p->parent < 0 || q->parent < 0)
            return 0;
        p = &nest->windows.at[p->parent];
        q = &nest->windows.at[q->parent];
        if (p->base != q->base || p->place != q->place)
            return 0;
    }
    for (kernlift_int i = 0; i < nest->coincidences.count; i++) {
        kernlift_pair pair = nest->coincidences.at[i];
        if ((pair.a == a->array && pair.b == b->array) || (pair.a == b->array && pair.b == a->array))
            return 1;
    }
    return 0;
}

KERNLIFT_LOCAL int kernlift_are_compatible(kernlift_run *run, const kernlift_access *written,
                                           const kernlift_access *other)
{
    const kernlift_window *a = written->window < 0 ? 0 : &run->nest.windows.at[written->window];
    const kernlift_window *b = other->window < 0 ? 0 : &run->nest.windows.at[other->window];
    if (written == other || (a && a == b) || kernlift_is_empty(kernlift_common(written->box.span, other->box.span)))
        return 1;
    int has_table = (a && a->array->has_rows) || (b && b->array->has_rows);
    if ((a && b && kernlift_windows_coincide(&run->nest, a, b)) ||
        (!has_table && kernlift_boxes_apart(&written->box, &other->box)))
        return 1;
    if (a && b && a->array == b->array)
        return kernlift_decline(&run->task, "rows of %s overlap", written->name);
    return kernlift_decline(&run->task, "%s overlaps %s", written->name, other->name);
}

KERNLIFT_LOCAL int kernlift_writes(const kernlift_access *access)
{
    return access->how & (KERNLIFT_WRITE | KERNLIFT_MAY_WRITE);
}

KERNLIFT_LOCAL int kernlift_by_address(const void *a, const void *b)
{
    kernlift_int first = (*(const kernlift_access *const *)a)->box.span.first;
    kernlift_int second = (*(const kernlift_access *const *)b)->box.span.first;
    return (first > second) - (first < second);
}

/* In address order, each written access meets only neighbours: later ones, and earlier ones if any reaches it. */
KERNLIFT_LOCAL int kernlift_sweep(kernlift_run *run, const kernlift_access **sorted, kernlift_int count)
{
    kernlift_int reach = 0, cluster = 0;
    for (kernlift_int i = 0; i < count; reach = kernlift_max(reach, sorted[i++]->box.span.end)) {
        kernlift_range span = sorted[i]->box.span;
        if (span.first >= reach)
            cluster = i;
        for (kernlift_int j = cluster; kernlift_writes(sorted[i]) && j < count && sorted[j]->box.span.first < span.end;
             j++)
            if (!kernlift_are_compatible(run, sorted[i], sorted[j]))
                return 0;
    }
    return 1;
}

KERNLIFT_INTERNAL int kernlift_check_overlap(kernlift_run *run)
{
    enum { few = 64 };
    const kernlift_access *accesses = run->nest.accesses.at;
    kernlift_int count = run->nest.accesses.count;
    if (count <= few) {
        for (kernlift_int i = 0; i < count; i++)
            for (kernlift_int j = 0; j < count && kernlift_writes(&accesses[i]); j++)
                if (!kernlift_are_compatible(run, &accesses[i], &accesses[j]))
                    return 0;
        return 1;
    }
    const kernlift_access **sorted = kernlift_allocate(count * KERNLIFT_SIZEOF(*sorted));
    if (!sorted)
        return kernlift_is_going(&run->task);
    for (kernlift_int i = 0; i < count; i++)
        sorted[i] = &accesses[i];
    kernlift_global.libc.qsort(sorted, (kernlift_size_t)count, sizeof *sorted, kernlift_by_address);
    int is_safe = kernlift_sweep(run, sorted, count);
    kernlift_free(sorted);
    return is_safe;
}
