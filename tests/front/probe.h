/* Each case writes what it sees. The compiler's build of it and the build of its translation must see the same. */
#include <stddef.h>
#include <stdint.h>

#define CASE(name) static void case_##name(int a, int b, long long *out)
#define SEE(x) (*out++ = (long long)(x))
#define SEE_REAL(x) SEE(bits_of(x))
#define SEE_TYPE(x)                                                                                                    \
    SEE(_Generic((x), _Bool: 1, char: 2, signed char: 3, unsigned char: 4, short: 5, unsigned short: 6, int: 7,        \
                 unsigned: 8, long: 9, unsigned long: 10, long long: 11, unsigned long long: 12, float: 13,            \
                 double: 14, int *: 15, const int *: 16, void *: 17, const void *: 18, default: 19))
#define SEE_BOTH(x) (SEE(x), SEE_TYPE(x))
#define SEE_SHAPE(type) (SEE(sizeof(type)), SEE(_Alignof(type)))

static inline long long bits_of(double value)
{
    union { long long bits; double real; } pun = { .real = value };
    return pun.bits;
}
