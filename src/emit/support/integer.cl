/* Division that rounds down, and gives 0 for a divisor of 0. */
long kernlift_floor(long a, long b)
{
    if (b == 0)
        return 0;
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

long kernlift_quotient(long a, long b)
{
    return b == 0 ? 0 : a / b;
}

long kernlift_remainder(long a, long b)
{
    return b == 0 ? 0 : a % b;
}
