/* Where a byte lies in its 32-bit word, on a little-endian device. */
int kernlift_bit_in_word(__global const uchar *byte)
{
    return (size_t)byte % 4 * 8;
}
