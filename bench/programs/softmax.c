// Softmax of each row. Arguments: elements in all, and in a row.
#include <math.h>

#include "bench.h"

#pragma kernlift kernel
static void softmax(int rows, int cols, const float *in, float *out)
{
#pragma omp BLOCKS(map(to : in[:rows * cols]) map(from : out[:rows * cols]))
#pragma acc parallel loop gang copyin(in[:rows * cols]) copyout(out[:rows * cols])
    for (int r = 0; r < rows; r++) {
        const float *x = in + (size_t)r * cols;
        float *y = out + (size_t)r * cols;
        float top = x[0];
        LANES(reduction(max : top))
        for (int c = 1; c < cols; c++)
            if (x[c] > top)
                top = x[c];
        double sum = 0; // a float stops growing in a row of millions
        LANES(reduction(+ : sum))
        for (int c = 0; c < cols; c++) {
            y[c] = expf(x[c] - top);
            sum += y[c];
        }
        float scale = (float)(1 / sum);
        LANES()
        for (int c = 0; c < cols; c++)
            y[c] *= scale;
    }
}

int main(int argc, char **argv)
{
    int n = bench_argument(argc, argv, 1, 1 << 27), cols = bench_argument(argc, argv, 2, n < 1024 ? n : 1024);
    float *in = NEW(float, n), *out = NEW(float, n);
    for (int i = 0; i < n; i++)
        in[i] = 8 * bench_unit(i);
    do {
        bench_start();
        softmax(n / cols, cols, in, out);
    } while (bench_again());
    double sum = 0;
    CHECKSUM(sum, out, n);
    bench_report(sum, 8.0 * n);
    return 0;
}
