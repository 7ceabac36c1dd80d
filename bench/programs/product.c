// Product of any shape, in the loop order that -DORDER=0 to 5 picks. Arguments: rows, columns, and the sum's length.
#include "bench.h"

#ifndef REAL
#define REAL float
#endif
#ifndef ORDER
#define ORDER 0
#endif

#define EACH_I for (int i = 0; i < m; i++)
#define EACH_J for (int j = 0; j < n; j++)
#define EACH_K for (int k = 0; k < length; k++)

#pragma kernlift kernel
static void multiply(int m, int n, int length, const REAL *a, const REAL *b, REAL *c)
{
#if ORDER == 0
    EACH_I EACH_J EACH_K
#elif ORDER == 1
    EACH_I EACH_K EACH_J
#elif ORDER == 2
    EACH_J EACH_I EACH_K
#elif ORDER == 3
    EACH_J EACH_K EACH_I
#elif ORDER == 4
    EACH_K EACH_I EACH_J
#else
    EACH_K EACH_J EACH_I
#endif
        c[i * n + j] += a[i * length + k] * b[k * n + j];
}

int main(int argc, char **argv)
{
    int m = bench_argument(argc, argv, 1, 4096), n = bench_argument(argc, argv, 2, m);
    int length = bench_argument(argc, argv, 3, m);
    REAL *a = NEW(REAL, m * length), *b = NEW(REAL, length * n), *c = NEW(REAL, m * n);
    for (int i = 0; i < m * length; i++)
        a[i] = (REAL)bench_small(i);
    for (int i = 0; i < length * n; i++)
        b[i] = (REAL)bench_small(-i - 1);
    do {
        for (int i = 0; i < m * n; i++)
            c[i] = 1;
        bench_start();
        multiply(m, n, length, a, b, c);
    } while (bench_again());
    double sum = 0;
    CHECKSUM(sum, c, m * n);
    bench_report(sum, 0);
    return 0;
}
