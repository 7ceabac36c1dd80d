// Square matrix product in the textbook order, or with -DIKJ in the order that suits a CPU. Argument: the side.
#include "bench.h"

#ifndef REAL
#define REAL float
#endif

#pragma kernlift kernel
static void multiply(int n, const REAL *a, const REAL *b, REAL *c)
{
#pragma omp FOR(collapse(2) map(to : a[:n * n], b[:n * n]) map(from : c[:n * n]))
#pragma acc parallel loop collapse(2) copyin(a[:n * n], b[:n * n]) copyout(c[:n * n])
    for (int i = 0; i < n; i++) {
#if defined IKJ && !defined GPU_PEER
        for (int j = 0; j < n; j++)
            c[i * n + j] = 0;
        for (int k = 0; k < n; k++)
            for (int j = 0; j < n; j++)
                c[i * n + j] += a[i * n + k] * b[k * n + j];
#else
        for (int j = 0; j < n; j++) {
            REAL sum = 0;
            for (int k = 0; k < n; k++)
                sum += a[i * n + k] * b[k * n + j];
            c[i * n + j] = sum;
        }
#endif
    }
}

int main(int argc, char **argv)
{
    int n = bench_argument(argc, argv, 1, 4096);
    REAL *a = NEW(REAL, n * n), *b = NEW(REAL, n * n), *c = NEW(REAL, n * n);
    for (int i = 0; i < n * n; i++) {
        a[i] = (REAL)bench_small(i);
        b[i] = (REAL)bench_small(-i - 1);
    }
    do {
        bench_start();
        multiply(n, a, b, c);
    } while (bench_again());
    double sum = 0;
    CHECKSUM(sum, c, n * n);
    bench_arithmetic(2.0 * n * n * n, sizeof(REAL));
    bench_report(sum, 0);
    return 0;
}
