// Transpose into another array. Arguments: rows, and columns.
#include "bench.h"

#pragma kernlift kernel
static void transpose(int rows, int columns, const float *in, float *out)
{
#pragma omp parallel for
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < columns; j++)
            out[j * rows + i] = in[i * columns + j];
}

int main(int argc, char **argv)
{
    int rows = bench_argument(argc, argv, 1, 8192), columns = bench_argument(argc, argv, 2, rows);
    float *in = NEW(float, rows * columns), *out = NEW(float, rows * columns);
    for (int i = 0; i < rows * columns; i++)
        in[i] = bench_unit(i);
    do {
        bench_start();
        transpose(rows, columns, in, out);
    } while (bench_again());
    double sum = 0;
    CHECKSUM(sum, out, rows * columns);
    bench_report(sum, 8.0 * rows * columns);
    return 0;
}
