/* On the device a stored pointer is 0, or a window number above 40 bits of distance to its row. */
__global uchar *kernlift_row(__global const long *slot)
{
    return *slot ? (__global uchar *)slot + (as_long((ulong)*slot << 24) >> 24) : 0;
}

long kernlift_row_window(__global const long *slot)
{
    return (ulong)*slot >> 40;
}
