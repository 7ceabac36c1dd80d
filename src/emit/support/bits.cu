template <class To, class From>
To kernlift_bits(From from)
{
    To to;
    memcpy(&to, &from, sizeof to);
    return to;
}
