// Five-point Jacobi sweeps, with the step called from main. Arguments: the grid's side, and sweeps.
#include "bench.h"

#pragma kernlift kernel
static void step(int n, const double *from, double *to)
{
#pragma omp FOR(collapse(2))
#pragma acc parallel loop collapse(2) present(from[:1], to[:1])
    for (int i = 1; i < n - 1; i++)
        for (int j = 1; j < n - 1; j++)
            to[i * n + j] =
                0.25 * (from[(i - 1) * n + j] + from[(i + 1) * n + j] + from[i * n + j - 1] + from[i * n + j + 1]);
}

int main(int argc, char **argv)
{
    int n = bench_argument(argc, argv, 1, 4096), sweeps = bench_argument(argc, argv, 2, 400);
    double *a = NEW(double, n * n), *b = NEW(double, n * n);
    do {
        for (int i = 0; i < n * n; i++)
            a[i] = b[i] = bench_unit(i);
        bench_start();
#pragma omp target data map(a[:n * n], b[:n * n])
#pragma acc data copy(a[:n * n], b[:n * n])
        for (int t = 0; t < sweeps; t++) {
            step(n, a, b);
            double *old = a;
            a = b;
            b = old;
        }
    } while (bench_again());
    double sum = 0;
    CHECKSUM(sum, a, n * n);
    bench_report(sum, 16.0 * n * n * sweeps);
    return 0;
}
