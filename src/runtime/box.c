/* Strided sets of bytes. */
#include "support.h"

enum { KERNLIFT_MOST_AXES = 16, KERNLIFT_FIRST_PAGE = 4096 };

KERNLIFT_INTERNAL kernlift_box kernlift_dense_box(kernlift_range span)
{
    return (kernlift_box){span, kernlift_bytes(span), 0, {{0, 0}}};
}

/* Fills in the run and axes from ones with ascending strides, joining those that leave no gap. */
KERNLIFT_LOCAL int kernlift_set_axes(kernlift_box *box, kernlift_int run, int axes, const kernlift_axis *axis)
{
    box->run = run;
    box->axes = 0;
    for (int i = 0; i < axes; i++) {
        kernlift_axis next = axis[i], *last = box->axes ? &box->axis[box->axes - 1] : 0;
        if (!last && next.stride <= box->run)
            box->run += (next.count - 1) * next.stride;
        else if (last && next.stride % last->stride == 0 && next.stride / last->stride <= last->count)
            last->count += (next.count - 1) * (next.stride / last->stride);
        else if (box->axes < KERNLIFT_BOX_AXES)
            box->axis[box->axes++] = next;
        else
            return 0;
    }
    return 1;
}

KERNLIFT_INTERNAL int kernlift_make_box(kernlift_box *box, kernlift_int base, kernlift_int unit, kernlift_int first,
                                        int axes, const kernlift_axis *axis)
{
    const kernlift_int limit = 1L << 57;
    kernlift_axis sorted[KERNLIFT_MOST_AXES];
    kernlift_int start, stride, reach;
    int count = 0;
    for (int i = 0; i < axes; i++)
        if (axis[i].count < 1)
            return KERNLIFT_BOX_EMPTY;
    if (unit < 1 || __builtin_mul_overflow(first, unit, &start) || __builtin_add_overflow(start, base, &start) ||
        start < 0 || start > limit || unit > limit || base == 0)
        return KERNLIFT_BOX_INVALID;
    kernlift_range span = {start, start + unit};
    for (int i = 0; i < axes; i++) {
        if (axis[i].count == 1 || axis[i].stride == 0)
            continue;
        if (__builtin_mul_overflow(axis[i].stride, unit, &stride) ||
            __builtin_mul_overflow(stride, axis[i].count - 1, &reach) || reach > limit || reach < -limit ||
            kernlift_bytes(span) > limit)
            return KERNLIFT_BOX_INVALID;
        *(reach < 0 ? &span.first : &span.end) += reach;
        if (count++ >= KERNLIFT_MOST_AXES)
            continue;
        stride = kernlift_max(stride, -stride);
        int place = count - 1;
        for (; place > 0 && sorted[place - 1].stride > stride; place--)
            sorted[place] = sorted[place - 1];
        sorted[place] = (kernlift_axis){axis[i].count, stride};
    }
    if (span.first < KERNLIFT_FIRST_PAGE || span.end > limit)
        return KERNLIFT_BOX_INVALID;
    box->span = span;
    if (count <= KERNLIFT_MOST_AXES && kernlift_set_axes(box, unit, count, sorted))
        return KERNLIFT_BOX_EXACT;
    *box = kernlift_dense_box(span);
    return KERNLIFT_BOX_WIDENED;
}

/* Runs that overlap count more than once. */
KERNLIFT_INTERNAL kernlift_int kernlift_box_bytes(const kernlift_box *box)
{
    kernlift_int bytes = box->run;
    for (int i = 0; i < box->axes; i++)
        if (__builtin_mul_overflow(bytes, box->axis[i].count, &bytes))
            return KERNLIFT_INT_MAX;
    return bytes;
}

KERNLIFT_INTERNAL int kernlift_box_contains(const kernlift_box *outer, const kernlift_box *inner)
{
    kernlift_int distance = inner->span.first - outer->span.first;
    int unmatched = inner->axes;
    if (distance < 0 || inner->span.end > outer->span.end)
        return 0;
    for (int i = outer->axes - 1; i >= 0; i--) {
        kernlift_axis axis = outer->axis[i];
        kernlift_int index = kernlift_min(distance / axis.stride, axis.count - 1);
        distance -= index * axis.stride;
        if (unmatched && inner->axis[unmatched - 1].stride == axis.stride &&
            index + inner->axis[--unmatched].count > axis.count)
            return 0;
    }
    for (int i = 0; i < unmatched; i++)
        distance += (inner->axis[i].count - 1) * inner->axis[i].stride;
    return distance + inner->run <= outer->run;
}

/* How far the box reaches from its start when addresses count modulo `period`. */
KERNLIFT_LOCAL kernlift_int kernlift_reach_modulo(const kernlift_box *box, kernlift_int period)
{
    kernlift_int reach = box->run;
    for (int i = 0; i < box->axes; i++)
        reach += (box->axis[i].count - 1) * (box->axis[i].stride % period);
    return reach;
}

/* Blocks of one matrix, or interleaved arrays, take different columns of rows with one of the strides. */
KERNLIFT_INTERNAL int kernlift_boxes_apart(const kernlift_box *a, const kernlift_box *b)
{
    if (kernlift_is_empty(kernlift_common(a->span, b->span)))
        return 1;
    for (int i = 0; i < a->axes + b->axes; i++) {
        kernlift_int period = i < a->axes ? a->axis[i].stride : b->axis[i - a->axes].stride;
        kernlift_int column = ((b->span.first - a->span.first) % period + period) % period;
        if (kernlift_reach_modulo(a, period) <= column && column + kernlift_reach_modulo(b, period) <= period)
            return 1;
    }
    return 0;
}

/* Makes `box` the union of the two, if that is a box: they differ along the run or along one axis only. */
KERNLIFT_INTERNAL int kernlift_box_absorb(kernlift_box *box, const kernlift_box *other)
{
    if (kernlift_box_contains(box, other))
        return 1;
    if (kernlift_box_contains(other, box)) {
        *box = *other;
        return 1;
    }
    const kernlift_box *low = box->span.first <= other->span.first ? box : other, *high = low == box ? other : box;
    kernlift_int distance = high->span.first - low->span.first;
    int differences = low->run != high->run;
    if (low->axes != high->axes)
        return 0;
    for (int i = 0; i < low->axes; i++) {
        if (low->axis[i].stride != high->axis[i].stride)
            return 0;
        differences += low->axis[i].count != high->axis[i].count;
    }
    for (int i = -1; i < low->axes; i++) {
        kernlift_int stride = i < 0 ? 1 : low->axis[i].stride, count = i < 0 ? low->run : low->axis[i].count;
        kernlift_int more = i < 0 ? high->run : high->axis[i].count;
        if (differences > (count != more) || distance % stride || distance / stride > count)
            continue;
        kernlift_box joined = *low;
        *(i < 0 ? &joined.run : &joined.axis[i].count) = kernlift_max(count, distance / stride + more);
        box->span = kernlift_hull(box->span, other->span);
        return kernlift_set_axes(box, joined.run, joined.axes, joined.axis);
    }
    return 0;
}

/* `part` is the span of the box's first `axes` axes, for fixed indices along the others. */
static void kernlift_copy_part(const kernlift_box *box, int axes, kernlift_range part, kernlift_range clip,
                               kernlift_int to, kernlift_int from)
{
    kernlift_axis axis = axes ? box->axis[axes - 1] : (kernlift_axis){1, 1};
    kernlift_int reach = kernlift_bytes(part) - (axis.count - 1) * axis.stride;
    kernlift_int skipped = kernlift_max(0, kernlift_floor(clip.first - part.first - reach, axis.stride) + 1);
    kernlift_int end = kernlift_min(clip.end, part.end - reach + 1);
    for (kernlift_int at = part.first + skipped * axis.stride; at < end; at += axis.stride) {
        kernlift_range inner = {at, at + reach}, run = kernlift_common(inner, clip);
        if (axes > 1)
            kernlift_copy_part(box, axes - 1, inner, clip, to, from);
        else
            __builtin_memcpy((char *)(run.first + to), (char *)(run.first + from),
                             (kernlift_size_t)kernlift_bytes(run));
    }
}

KERNLIFT_INTERNAL void kernlift_box_copy(const kernlift_box *box, kernlift_range clip, kernlift_int to,
                                         kernlift_int from)
{
    kernlift_copy_part(box, box->axes, box->span, clip, to, from);
}
