/* The runtime defines this where the arrays start at multiples of 16 bytes. Neighbouring reads can then merge. */
unsigned char *kernlift_aligned(unsigned char *start)
{
#if defined KERNLIFT_ALIGNED && defined __CUDA_ARCH__
    return (unsigned char *)__builtin_assume_aligned(start, 16);
#else
    return start;
#endif
}
