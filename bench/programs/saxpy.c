// y = a x + y. Argument: elements.
#include "bench.h"

#pragma kernlift kernel
static void saxpy(int n, float a, const float *x, float *y)
{
#pragma omp FOR(map(to : x[:n]) map(y[:n]))
#pragma acc parallel loop copyin(x[:n]) copy(y[:n])
    for (int i = 0; i < n; i++)
        y[i] = a * x[i] + y[i];
}

int main(int argc, char **argv)
{
    int n = bench_argument(argc, argv, 1, 1 << 27);
    float *x = NEW(float, n), *y = NEW(float, n);
    for (int i = 0; i < n; i++)
        x[i] = bench_unit(i);
    do {
        for (int i = 0; i < n; i++)
            y[i] = (float)(i & 7);
        bench_start();
        saxpy(n, 2, x, y);
    } while (bench_again());
    double sum = 0;
    CHECKSUM(sum, y, n);
    bench_report(sum, 12.0 * n);
    return 0;
}
