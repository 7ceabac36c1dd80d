#include <assert.h>
#include "probe.h"

static int counter;
static int next(void) { return ++counter; }
static int bump(int *target) { return (*target += 10); }
static int twice(int x) { return 2 * x; }

static int minus(int x, int y) { return x - y; }

#define MAX(x, y) ({ __typeof__(x) left = (x), right = (y); left > right ? left : right; })

CASE(increments)
{
    int v[4] = { 1, 2, 3, 0 }, *p = v, k = 0;
    v[k++] = a;
    *++p = b;
    v[k++] += *p++;
    (*p)++;
    SEE(p[-1]--), SEE(--*p), SEE(v[v[3]++]), SEE(k++ + ++a), SEE(p - v);
    k = twice(k++);
    SEE(k);
    k = (k++, k++, k);
    SEE(k), SEE(v[0] + v[1] + v[2] + v[3]);
}

CASE(operands_that_a_call_changes)
{
    int x = a, *p = &x;
    SEE(x + bump(&x)), SEE(x - bump(&x)), SEE((x & 255) + bump(&x)), SEE(*p + bump(p)), SEE(x < bump(&x) + b);
    SEE(x + (long)bump(&x)), SEE(x += bump(&x));
}

CASE(sequence_points)
{
    counter = 0;
    SEE(a++ && a++), SEE(a), SEE(b-- || b--), SEE(b), SEE(a-- ? a : -a), SEE(a > b ? a++ : b++), SEE(a + b);
    SEE(a && next()), SEE(b || next()), SEE(a > 0 ? next() : b ? 7 : next() * 2), SEE(counter);
    a > 0 && next();
    b > 0 ? (void)next() : (void)0;
    (void)(a || (b = 5));
    SEE(counter), SEE(b), SEE(counter++ ?: 9), SEE(MAX(a++, MAX(b++, 3))), SEE(a), SEE(b);
    SEE(minus(next(), next())), SEE(next() - next());
    assert(next() > 0 && "counts up");
    SEE(counter);
}

CASE(assignments)
{
    int v[3] = { 0, 5, 6 }, x, y = 1;
    unsigned char narrow;
    counter = 0;
    SEE(x = v[v[0]] = 2), SEE(v[0]), SEE(x = narrow = a * 100), SEE(v[next()] += a), SEE(counter), SEE(v[1]);
    x = bump(&y);
    y = bump(&y) + 1;
    int z = bump(&y), w = z++;
    const int fixed = bump(&z);
    SEE(x), SEE(y), SEE(z), SEE(w), SEE(fixed), SEE(sizeof(next() + a++)), SEE(a), SEE(counter);
}

CASE(loops)
{
    int n = a & 7, i;
    while (n--) {
        if (n == 2) continue;
        SEE(n);
    }
    for (i = b & 7; i-- > 0; n++, n++) SEE(i + n);
    do {
        if (++i == 1) continue;
        SEE(i);
    } while (i++ < 4);
    do { if (a) break; SEE(1); } while (0);
    for (counter = 0; next() < 5 && counter != b;) SEE(counter);
    SEE(n), SEE(i);
}

CASE(switches)
{
    for (int i = 0; i < 3; i++)
        switch ((char)(a++)) {
            int early;
        case -3 ... -1:
            early = 4;
            SEE(early);
            __attribute__((fallthrough));
        default:;
            int shared = b;
            SEE(shared);
            break;
        case 1:
        case 2: {
            if (b) continue;
        }
        case 1 + 2:
            shared = 9;
            SEE(shared);
        }
    switch (b) case 0: SEE(77);
}

CASE(forward_jumps)
{
    if (a < 0) goto second;
    int late = b;
    for (int i = 0; i < 4; i++) {
        for (int j = 0; j < 4; j++) {
            if (j == a) goto next_row;
            if (i == b) goto first;
            SEE(i * j + late);
        }
    next_row:;
    }
    SEE(100);
first:
    SEE(101);
second:
    late = 5;
    SEE(late);
}
