// A lower triangular matrix times a square one. Argument: the side.
#include "bench.h"

#pragma kernlift kernel
static void multiply(int n, const double *lower, const double *b, double *c)
{
#pragma omp parallel for schedule(dynamic)
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) {
            double sum = 0;
            for (int k = 0; k <= i; k++)
                sum += lower[i * n + k] * b[k * n + j];
            c[i * n + j] = sum;
        }
}

int main(int argc, char **argv)
{
    int n = bench_argument(argc, argv, 1, 4096);
    double *lower = NEW(double, n * n), *b = NEW(double, n * n), *c = NEW(double, n * n);
    for (int i = 0; i < n * n; i++) {
        lower[i] = bench_small(i);
        b[i] = bench_small(-i - 1);
    }
    do {
        bench_start();
        multiply(n, lower, b, c);
    } while (bench_again());
    double sum = 0;
    CHECKSUM(sum, c, n * n);
    bench_report(sum, 0);
    return 0;
}
