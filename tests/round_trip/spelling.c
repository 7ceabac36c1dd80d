/* Places where the same text means something else in OpenCL C, or draws a warning. */
#include <limits.h>
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>

typedef struct { char kernel; double half; bool local; } float4;
struct __attribute__((packed)) tight { char tag; int value; };
struct roomy { char tag; int value __attribute__((aligned(16))); union { int whole; unsigned char bytes[4]; }; };
static const short mix[2][3] = {{1, -2, 3}, {4}};
static const float4 constant[] = {{'a', 0.5, true}, {'b', -1e300, false}};

static float dot(float global, float min) { return fminf(global, min) * 2; }
static double step(int i) { static const double rotate[] = {0.1, 0.2, 0.3}; const double *p = rotate; return p[i % 3]; }

long case_names(int n)
{
    int uchar = n, M_PI_F = 2, generic = 3, get_global_id = 4, popcount = __builtin_popcount((unsigned)n);
    { int n = uchar + 1; { int uchar = n * 2; generic += uchar; } }
    float4 private = constant[n % 2];
    return (long)(dot((float)n, 3) + step(n) * 100) + M_PI_F + generic + get_global_id + popcount + private.kernel +
           private.local + mix[n % 2][n % 3];
}

long case_layouts(int n)
{
    struct tight t[2] = {{1, n}, {2, -n}};
    struct roomy r[2] = {{0}, {1, n, {0x01020304}}};
    const unsigned char *bytes = (const unsigned char *)t;
    return bytes[5] * 1000 + bytes[6] + ((const char *)&r[1].whole - (const char *)r) * 10000 + r[1].bytes[n % 4];
}

long case_wide_integers(int n)
{
    unsigned long long big = 0xffffffffffffffffULL * (unsigned)n;
    long long least = LLONG_MIN + n;
    return (long)(big >> 60) + (least < INT_MIN) + (INT_MIN + n) / 2 + (1LL << 40) * n + (n - 5 < (long)(unsigned)n);
}

long case_conversions(int n)
{
    unsigned char c = (unsigned char)(n * 40);
    short s = (short)(n * 9000);
    int i = n;
    bool b = n & 2, f = n * 0.25f;
    c += 200; s >>= 1; i *= 1.5; b += 2; c /= -1;
    return c + s + i + b + f + (long)i * INT_MAX + (n - 5) / 2u + (long)((float)n / 3 * 1e9) + (char)(n * 30) + ~c;
}

long case_brackets(int n)
{
    int a = n - 3, b = 2;
    return (a - (b - n)) + - -a + (n << (b + 1)) + ((n & 3) == b) + ((!a) == b) + ((a < b) < n) + (a / (b * 2)) +
           ((a || b) && n) + (a || (b && n)) + ((n | 1) ^ (n & 6)) + ((a ? b : n) ? 4 : 5) + ((a + b) ? 1 : 2) + !(a * n);
}

long case_float_conditions(int n) { float x = (float)(n % 3) * 0.25f; return (x ? 1 : 2) + 10 * !x + 100 * (x && n) + 1000 * (x || 0.0); }

long case_library(int n)
{
    float x = (float)n - 5.5f;
    double huge = n % 2 ? INFINITY : -HUGE_VAL, none = n % 3 ? NAN : 1;
    long s = (abs(n - 6) - 3) / 2 + llabs(n - 9LL) + lround(x) + lrintf(x) + llround(x * 1e10) + (long)nearbyint(x);
    s = s * 7 + (isinf(huge) != 0) + 2 * (signbit(x) != 0) + 4 * (isnan(none) != 0) + 8 * (exp(100.0f + x) < INFINITY);
    s = s * 7 + (long)(fmin(none, 2) + ldexp(x, 3) + scalbnf(x, n) + scalbln(x, 2L) + ilogb(x) + fmod(x, 2) * 4);
    return s * 7 + __builtin_clz((unsigned)n + 1) + __builtin_ctzll((unsigned long long)(n + 1) << 33) + (long)(sqrt(x * x + 1) * 1e12);
}

long case_literals(int n) { return (long)(0.1f * (float)n * 1e9) + (long)(1e-320 * 1e300 * 1e22) + (signbit(-0.0 * n) != 0) + (long)(float)16777217; }

long case_statements(int n)
{
    int s = 0, unused, only_set = 0;
    only_set = n;
    switch (n) {
    case 0: case 1: s = 1;
    case 2: { int t = n * 2; s += t; }
    default: s += 3; break;
    case 5: ; int u = n; s = u; break;
    case 6: ;
    }
    if (n > 1) { if (n > 5) s++; } else if (n) ; else s--;
    if (n == 4) goto end;
    { int late = s; s += late; }
end:
    return s;
}
