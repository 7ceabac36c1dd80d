// 256 bins of 32-bit values. Argument: elements.
#include <string.h>

#include "bench.h"

#pragma kernlift kernel
static void histogram(int n, const unsigned *x, unsigned *bins)
{
#pragma omp FOR(map(to : x[:n]) map(bins[:256])) ON_CPU(reduction(+ : bins[:256]))
#pragma acc parallel loop copyin(x[:n]) copy(bins[:256])
    for (int i = 0; i < n; i++) {
        ATOMIC bins[x[i] >> 24]++;
    }
}

int main(int argc, char **argv)
{
    int n = bench_argument(argc, argv, 1, 1 << 27);
    unsigned *x = NEW(unsigned, n), *bins = NEW(unsigned, 256);
    for (int i = 0; i < n; i++)
        x[i] = bench_noise((unsigned)i);
    do {
        memset(bins, 0, 256 * sizeof *bins);
        bench_start();
        histogram(n, x, bins);
    } while (bench_again());
    double sum = 0;
    CHECKSUM(sum, bins, 256);
    bench_report(sum, 4.0 * n);
    return 0;
}
