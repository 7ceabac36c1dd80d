/* Stores of several words at once, to addresses that are multiples of their size. */
int kernlift_byte_in_vector(__global const uchar *byte)
{
    return (size_t)byte % 16;
}

void kernlift_store2(__global uchar *to, uint x, uint y)
{
    uint2 words;
    words.x = x, words.y = y;
    *(__global uint2 *)to = words;
}

void kernlift_store4(__global uchar *to, uint x, uint y, uint z, uint w)
{
    uint4 words;
    words.x = x, words.y = y, words.z = z, words.w = w;
    *(__global uint4 *)to = words;
}
