// A layer of 3x3 filters with zero padding. Arguments: the image's side, and channels.
#include "bench.h"

#pragma kernlift kernel
static void convolve(int side, int channels, const float *in, const float *weights, float *out)
{
#pragma omp parallel for
    for (int f = 0; f < channels; f++)
        for (int y = 0; y < side; y++)
            for (int x = 0; x < side; x++) {
                float sum = 0;
                for (int c = 0; c < channels; c++)
                    for (int dy = 0; dy < 3; dy++)
                        for (int dx = 0; dx < 3; dx++) {
                            int row = y + dy - 1, column = x + dx - 1;
                            if (row >= 0 && row < side && column >= 0 && column < side)
                                sum += in[(c * side + row) * side + column] *
                                       weights[(f * channels + c) * 9 + dy * 3 + dx];
                        }
                out[(f * side + y) * side + x] = sum > 0 ? sum : 0;
            }
}

int main(int argc, char **argv)
{
    int side = bench_argument(argc, argv, 1, 224), channels = bench_argument(argc, argv, 2, 256);
    int count = channels * side * side;
    float *in = NEW(float, count), *weights = NEW(float, channels * channels * 9), *out = NEW(float, count);
    for (int i = 0; i < count; i++)
        in[i] = (float)bench_small(i);
    for (int i = 0; i < channels * channels * 9; i++)
        weights[i] = (float)bench_small(-i - 1);
    do {
        bench_start();
        convolve(side, channels, in, weights, out);
    } while (bench_again());
    double sum = 0;
    CHECKSUM(sum, out, count);
    bench_arithmetic(18.0 * channels * count, sizeof(float));
    bench_report(sum, 0);
    return 0;
}
