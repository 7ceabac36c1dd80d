// Inclusive prefix sum of ints. Argument: elements.
#include "bench.h"

#pragma kernlift kernel
static void prefix_sum(int n, const int *x, int *out)
{
    int sum = 0;
    for (int i = 0; i < n; i++) {
        sum += x[i];
        out[i] = sum;
    }
}

int main(int argc, char **argv)
{
    int n = bench_argument(argc, argv, 1, 1 << 27);
    int *x = NEW(int, n), *out = NEW(int, n);
    for (int i = 0; i < n; i++)
        x[i] = bench_small(i);
    do {
        bench_start();
        prefix_sum(n, x, out);
    } while (bench_again());
    double sum = 0;
    CHECKSUM(sum, out, n);
    bench_report(sum, 8.0 * n);
    return 0;
}
