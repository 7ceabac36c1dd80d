// Dot product of doubles. Argument: elements.
#include "bench.h"

#pragma kernlift kernel
static double dot(int n, const double *x, const double *y)
{
    double sum = 0;
#pragma omp FOR(map(to : x[:n], y[:n])) reduction(+ : sum)
#pragma acc parallel loop copyin(x[:n], y[:n]) reduction(+ : sum)
    for (int i = 0; i < n; i++)
        sum += x[i] * y[i];
    return sum;
}

int main(int argc, char **argv)
{
    int n = bench_argument(argc, argv, 1, 1 << 27);
    double *x = NEW(double, n), *y = NEW(double, n);
    volatile double result;
    for (int i = 0; i < n; i++) {
        x[i] = bench_small(i);
        y[i] = i % 7;
    }
    do {
        bench_start();
        result = dot(n, x, y);
    } while (bench_again());
    bench_report(result, 16.0 * n);
    return 0;
}
