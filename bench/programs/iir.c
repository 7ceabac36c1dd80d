// A second-order recursive filter along each row. Arguments: rows, and their length.
#include "bench.h"

#pragma kernlift kernel
static void smooth(int rows, int n, const float *in, float *out)
{
#pragma omp parallel for
    for (int r = 0; r < rows; r++) {
        float last = 0, before_last = 0;
        for (int i = 0; i < n; i++) {
            out[r * n + i] = 0.25f * in[r * n + i] + last - 0.25f * before_last;
            before_last = last;
            last = out[r * n + i];
        }
    }
}

int main(int argc, char **argv)
{
    int rows = bench_argument(argc, argv, 1, 16384), n = bench_argument(argc, argv, 2, 4096);
    float *in = NEW(float, rows * n), *out = NEW(float, rows * n);
    for (int i = 0; i < rows * n; i++)
        in[i] = bench_unit(i);
    do {
        bench_start();
        smooth(rows, n, in, out);
    } while (bench_again());
    double sum = 0;
    CHECKSUM(sum, out, rows * n);
    bench_report(sum, 8.0 * rows * n);
    return 0;
}
