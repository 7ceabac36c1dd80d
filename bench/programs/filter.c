// Keeps a quarter of the values, in order. Argument: elements.
#include "bench.h"

#pragma kernlift kernel
static int keep_above(int n, const float *x, float limit, float *out)
{
    int kept = 0;
    for (int i = 0; i < n; i++)
        if (x[i] > limit)
            out[kept++] = x[i];
    return kept;
}

int main(int argc, char **argv)
{
    int n = bench_argument(argc, argv, 1, 1 << 27), kept;
    float *x = NEW(float, n), *out = NEW(float, n);
    for (int i = 0; i < n; i++)
        x[i] = bench_unit(i);
    do {
        bench_start();
        kept = keep_above(n, x, 0.75f, out);
    } while (bench_again());
    double sum = 0;
    CHECKSUM(sum, out, kept);
    bench_report(sum, 4.0 * n + 4.0 * kept);
    return 0;
}
