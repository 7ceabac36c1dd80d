/* Division that rounds down, and gives 0 for a divisor of 0. */
long kernlift_floor(long a, long b)
{
    if (b == 0)
        return 0;
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
}
