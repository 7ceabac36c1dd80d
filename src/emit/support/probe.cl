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

void kernlift_want(__global long *windows, long number, long4 range)
{
    volatile __global long *wanted = windows + 4 + 5 * number;
    if (range.z < range.x && range.z < wanted[0])
        atom_min(wanted, range.z);
    if (range.w > range.y && range.w > wanted[1])
        atom_max(wanted + 1, range.w);
}

/* The same for a row, given the offset from the outermost table. */
int kernlift_reach_row(__global long *windows, long number, long offset, long size)
{
    long4 range = kernlift_window(windows, number);
    int is_there = kernlift_reach(&range, offset - windows[3 + 5 * number], size);
    kernlift_want(windows, number, range);
    return is_there;
}

void kernlift_run_again(__global long *windows)
{
    if (!windows[0])
        atom_max(windows, 1L);
}
