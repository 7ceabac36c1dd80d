#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include "probe.h"

CASE(integer_literals)
{
    SEE_BOTH(2147483647), SEE_BOTH(2147483648), SEE_BOTH(0x80000000), SEE_BOTH(0x100000000), SEE_BOTH(037777777777);
    SEE_BOTH(0xFFFFFFFFFFFFFFFF), SEE_BOTH(1uL), SEE_BOTH(1LLu), SEE_BOTH(4294967296u), SEE_BOTH(0b101);
    SEE_BOTH(-2147483648), SEE_BOTH(INT_MIN), SEE_BOTH(LLONG_MIN), SEE_BOTH(-1u), SEE_BOTH(0x1f), SEE_BOTH(0xe);
    SEE_BOTH('\377'), SEE_BOTH('ab'), SEE_BOTH(L'é'), SEE_BOTH(u'\xffff'), SEE_BOTH(U'\U0001F600'), SEE_BOTH('\'');
    SEE(sizeof "é" "\u00e9"), SEE(sizeof u"\U0001F600"), SEE(sizeof("a" L"bc"));
}

CASE(float_literals)
{
    SEE_REAL(0.1), SEE_REAL(0.1f), SEE_REAL(1.00000005960464477540f), SEE_REAL(1e-320), SEE_REAL(1.), SEE_REAL(.5e1);
    SEE_REAL(0x1.8p1), SEE_REAL(0x.1p-1070), SEE_REAL(0x1.000001p0f), SEE_REAL(0x1.000003p0f), SEE_REAL(0x0p0);
    SEE_REAL(0x1.00000100000000000000000000000000001p0f), SEE_REAL(0x1.8p-149f), SEE_REAL(0x1.fffffffffffffp1023);
    SEE_REAL(DBL_MAX), SEE_REAL(DBL_MIN), SEE_REAL(DBL_EPSILON), SEE_REAL(DBL_TRUE_MIN), SEE_REAL(FLT_MAX);
    SEE_REAL((float)3.14159265358979323846L), SEE_REAL(-INFINITY), SEE_REAL(HUGE_VAL), SEE_REAL(NAN);
    SEE_TYPE(INFINITY), SEE_TYPE(1.0f * a), SEE_TYPE(1.0f * 1.0), SEE_TYPE(1ULL + 1.0f);
}

CASE(conversions)
{
    unsigned char small = a;
    unsigned wide = b;
    short half = a * 1000;
    bool flag = a * 256;
    char letter = a;
    SEE_BOTH(~small), SEE_BOTH(-wide), SEE_BOTH(+half), SEE_BOTH(a < wide), SEE_BOTH(wide + 1L), SEE_BOTH(letter);
    SEE_BOTH(1LL + 1UL), SEE_BOTH(small << 2L), SEE_BOTH(wide >> 1), SEE_BOTH(a ? wide : -1), SEE_BOTH(a ? small : small);
    SEE_BOTH(flag), SEE_BOTH(!0.5), SEE_BOTH((bool)0.5), SEE_BOTH(a / 3), SEE_BOTH(a % 3), SEE_BOTH((a, small));
    SEE_BOTH(small += 200), SEE_BOTH(half *= 0.3), SEE_BOTH(flag++), SEE_BOTH(flag--), SEE(flag), SEE_BOTH(small >>= 1);
    SEE_TYPE(a ? &a : NULL), SEE_TYPE(a ? &a : (const int *)&b), SEE_TYPE(a ? (void *)&a : (const int *)&b);
    SEE_BOTH(sizeof a - 5 > 0), SEE_REAL(1 ? a : 0.5f);
}

enum plain { ZERO, TEN = 10, ELEVEN };
enum negative { LOW = -1, SHIFTED = 1 << ELEVEN };
enum huge { SMALL = 1, HUGE_ONE = 0x100000000, HUGE_TWO };
enum __attribute__((packed)) tiny { TINY = 200 };
typedef enum { WIDE = 0x80000000u } wide_enum;

CASE(enums)
{
    enum plain value = ZERO;
    enum { LOCAL = sizeof(long) + SHIFTED, AFTER };
    SEE_BOTH(value - 1), SEE_BOTH(ELEVEN), SEE_BOTH((enum negative)b), SEE_BOTH(HUGE_TWO), SEE_BOTH(WIDE), SEE(AFTER);
    SEE_SHAPE(enum plain), SEE_SHAPE(enum huge), SEE_SHAPE(enum tiny), SEE_SHAPE(wide_enum);
}

CASE(library)
{
    float x = a / 7.0f;
    double y = b / 3.0;
    SEE_REAL(sqrt(fabsf(x))), SEE_REAL(sqrtf(fabs(y))), SEE_REAL(fma(x, y, a)), SEE_REAL(ldexpf(y, 3)), SEE_REAL(erf(0));
    SEE_BOTH(lroundf(x)), SEE_BOTH(llrint(y)), SEE_BOTH(abs(a)), SEE_BOTH(labs(a)), SEE_BOTH(llabs(b));
    SEE(!!isnan(x / x)), SEE(!!isinf(1 / x)), SEE(!!isfinite(1 / y)), SEE(!!signbit(x)), SEE(!!isnormal(y));
    SEE(isgreater(x, y)), SEE(isunordered(x, y)), SEE(fpclassify(1 / y)), SEE(fpclassify(x));
    SEE(__builtin_popcount(a)), SEE(__builtin_popcountll(a)), SEE(__builtin_clzl(b | 1)), SEE(__builtin_ctz(a | 64));
    SEE_BOTH(__builtin_expect(a, 0)), SEE(__builtin_types_compatible_p(const int, __typeof__(a)));
    SEE_BOTH(__builtin_choose_expr(sizeof a == 4, a, x));
}

typedef long shadowed;

static old_style(x, y, z) float x; char z; { register i; i = y; return x * 2 + i + z; }

static int hides_type(const shadowed *other, int shadowed) { return (shadowed) - 1 + sizeof(shadowed); }

CASE(extensions)
{
    __auto_type guess = a + 1L;
    __typeof__(guess) größe = __extension__ (long)b, $cost = a ?: b;
    _Static_assert(sizeof guess == 8, "");
    __attribute__((unused)) _Alignas(16) shadowed aligned = 3;
    SEE_BOTH(guess), SEE_BOTH(größe + $cost + aligned), SEE(old_style(1.5, a, b)), SEE(hides_type(0, a));
    {
        typedef char shadowed;
        SEE(sizeof(shadowed)), SEE(sizeof(__typeof__(shadowed *))), SEE(sizeof(__typeof__(shadowed)));
    }
    SEE((a) - 1), SEE(sizeof(__typeof__(shadowed (*)[2])));
}
