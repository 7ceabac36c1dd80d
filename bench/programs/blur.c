// 5x5 filter of an 8-bit image, with clamped edges. Argument: the image's side.
#include "bench.h"

static const int binomial[5] = {1, 4, 6, 4, 1};

#pragma acc routine seq
static int clamp(int value, int low, int high) { return value < low ? low : value > high ? high : value; }

#pragma kernlift kernel
static void blur(int width, int height, const unsigned char *in, unsigned char *out)
{
#pragma omp FOR(collapse(2) map(to : binomial, in[:width * height]) map(from : out[:width * height]))
#pragma acc parallel loop collapse(2) copyin(binomial, in[:width * height]) copyout(out[:width * height])
    for (int y = 0; y < height; y++)
        for (int x = 0; x < width; x++) {
            int sum = 0;
            for (int dy = -2; dy <= 2; dy++)
                for (int dx = -2; dx <= 2; dx++)
                    sum += binomial[dy + 2] * binomial[dx + 2] *
                           in[clamp(y + dy, 0, height - 1) * width + clamp(x + dx, 0, width - 1)];
            out[y * width + x] = (unsigned char)((sum + 128) >> 8);
        }
}

int main(int argc, char **argv)
{
    int side = bench_argument(argc, argv, 1, 8192);
    unsigned char *in = NEW(unsigned char, side * side), *out = NEW(unsigned char, side * side);
    for (int i = 0; i < side * side; i++)
        in[i] = (unsigned char)bench_noise((unsigned)i);
    do {
        bench_start();
        blur(side, side, in, out);
    } while (bench_again());
    double sum = 0;
    CHECKSUM(sum, out, side * side);
    bench_report(sum, 2.0 * side * side);
    return 0;
}
