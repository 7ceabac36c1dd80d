long kernlift_min(long a, long b)
{
    return min(a, b);
}

long kernlift_max(long a, long b)
{
    return max(a, b);
}
