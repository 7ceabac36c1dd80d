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

/* Reports both ends of what is wanted. */
void kernlift_want(__global long *windows, long number, long first, long end)
{
    if (first < end) {
        atom_min(windows + 4 + 5 * number, first);
        atom_max(windows + 5 + 5 * number, end);
    }
}

/* Asks for some bytes of a row, given the offset from the outermost table. */
int kernlift_reach_row(__global long *windows, long number, long offset, long size)
{
    long4 range = kernlift_window(windows, number);
    int is_there = kernlift_reach(&range, offset - windows[3 + 5 * number], size);
    if (!is_there)
        kernlift_want(windows, number, range.z, range.w);
    return is_there;
}

long kernlift_wanted_first(long4 range)
{
    return range.z;
}

long kernlift_wanted_end(long4 range)
{
    return range.w;
}
