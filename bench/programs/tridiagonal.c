// One tridiagonal system for each row, by the Thomas algorithm. Arguments: systems, and their length.
#include "bench.h"

#pragma kernlift kernel
static void solve(int systems, int n, const double *diagonal, const double *right, double *factor, double *x)
{
#pragma omp parallel for
    for (int s = 0; s < systems; s++) {
        factor[s * n] = -1 / diagonal[s * n];
        x[s * n] = right[s * n] / diagonal[s * n];
        for (int i = 1; i < n; i++) {
            double inverse = 1 / (diagonal[s * n + i] + factor[s * n + i - 1]);
            factor[s * n + i] = -inverse;
            x[s * n + i] = (right[s * n + i] + x[s * n + i - 1]) * inverse;
        }
        for (int i = n - 2; i >= 0; i--)
            x[s * n + i] -= factor[s * n + i] * x[s * n + i + 1];
    }
}

int main(int argc, char **argv)
{
    int systems = bench_argument(argc, argv, 1, 4096), n = bench_argument(argc, argv, 2, 4096), count = systems * n;
    double *diagonal = NEW(double, count), *right = NEW(double, count);
    double *factor = NEW(double, count), *x = NEW(double, count);
    for (int i = 0; i < count; i++) {
        diagonal[i] = 3 + bench_unit(i);
        right[i] = bench_unit(-i - 1);
    }
    do {
        bench_start();
        solve(systems, n, diagonal, right, factor, x);
    } while (bench_again());
    double sum = 0;
    CHECKSUM(sum, x, count);
    bench_report(sum, 56.0 * count);
    return 0;
}
