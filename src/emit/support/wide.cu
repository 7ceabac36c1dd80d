long long *kernlift_wide(long *cell)
{
    return (long long *)cell;
}

unsigned long long *kernlift_wide(unsigned long *cell)
{
    return (unsigned long long *)cell;
}
