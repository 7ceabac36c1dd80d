/* The runtime defines this where the arrays start at multiples of 16 bytes. Neighbouring reads can then merge. */
__global uchar *kernlift_aligned(__global uchar *start)
{
#ifdef KERNLIFT_ALIGNED
    return (__global uchar *)((size_t)start & ~(size_t)15);
#else
    return start;
#endif
}
