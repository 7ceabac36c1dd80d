/* A range is the first and end byte that are on the device, then the first and end byte that are wanted. */
long4 kernlift_window(__global const long *windows, long number)
{
    return (long4)(windows[1 + 5 * number], windows[2 + 5 * number], LONG_MAX, LONG_MIN);
}

/* Asks for some bytes, and tells whether they are there. */
int kernlift_reach(long4 *range, long offset, long size)
{
    (*range).z = min((*range).z, offset);
    (*range).w = max((*range).w, offset + size);
    return (*range).x <= offset && offset + size <= (*range).y;
}

void kernlift_widen(__global long *windows, long number, long4 range)
{
    if (range.z < range.x)
        atom_min(windows + 4 + 5 * number, range.z);
    if (range.w > range.y)
        atom_max(windows + 5 + 5 * number, range.w);
}

/* The same for a row, given the offset from the outermost table. */
int kernlift_reach_row(__global long *windows, long number, long offset, long size)
{
    long4 range = kernlift_window(windows, number);
    int is_there = kernlift_reach(&range, offset - windows[3 + 5 * number], size);
    kernlift_widen(windows, number, range);
    return is_there;
}

/* Reports what a whole group wants. */
void kernlift_want(__global long *windows, long number, long first, long end)
{
    kernlift_widen(windows, number, (long4)(LONG_MAX, LONG_MIN, first, end));
}

long kernlift_wanted_first(long4 range)
{
    return range.z;
}

long kernlift_wanted_end(long4 range)
{
    return range.w;
}
