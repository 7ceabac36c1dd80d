// Sums of the columns of a row-major matrix. Arguments: elements in all, and in a row.
#include "bench.h"

#pragma kernlift kernel
static void column_sums(int rows, int cols, const float *m, float *sums)
{
    for (int c = 0; c < cols; c++)
        sums[c] = 0;
#pragma omp parallel for reduction(+ : sums[:cols])
    for (int r = 0; r < rows; r++)
        for (int c = 0; c < cols; c++)
            sums[c] += m[r * cols + c];
}

int main(int argc, char **argv)
{
    int n = bench_argument(argc, argv, 1, 1 << 27), cols = bench_argument(argc, argv, 2, n < 2048 ? n : 2048);
    float *m = NEW(float, n), *sums = NEW(float, cols);
    for (int i = 0; i < n; i++)
        m[i] = (float)bench_small(i);
    do {
        bench_start();
        column_sums(n / cols, cols, m, sums);
    } while (bench_again());
    double sum = 0;
    CHECKSUM(sum, sums, cols);
    bench_report(sum, 4.0 * n);
    return 0;
}
