// Sum of floats. Argument: elements.
#include "bench.h"

#pragma kernlift kernel
static float total(int n, const float *x)
{
    float sum = 0;
#pragma omp parallel for reduction(+ : sum)
    for (int i = 0; i < n; i++)
        sum += x[i];
    return sum;
}

int main(int argc, char **argv)
{
    int n = bench_argument(argc, argv, 1, 1 << 27);
    float *x = NEW(float, n);
    volatile float result;
    for (int i = 0; i < n; i++)
        x[i] = (float)bench_small(i);
    do {
        bench_start();
        result = total(n, x);
    } while (bench_again());
    bench_report(result, 4.0 * n);
    return 0;
}
