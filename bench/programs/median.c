// A 3x3 median of an RGB image, by insertion sort. Argument: the image's side.
#include "bench.h"

#pragma acc routine seq
static unsigned char middle_of_nine(unsigned char *window)
{
    for (int i = 1; i < 9; i++) {
        unsigned char value = window[i];
        int j = i;
        for (; j > 0 && window[j - 1] > value; j--)
            window[j] = window[j - 1];
        window[j] = value;
    }
    return window[4];
}

#pragma kernlift kernel
static void despeckle(int width, int height, const unsigned char *in, unsigned char *out)
{
#pragma omp FOR(collapse(3) map(to : in[:3 * width * height]) map(out[:3 * width * height]))
#pragma acc parallel loop collapse(3) copyin(in[:3 * width * height]) copy(out[:3 * width * height])
    for (int y = 1; y < height - 1; y++)
        for (int x = 1; x < width - 1; x++)
            for (int channel = 0; channel < 3; channel++) {
                unsigned char window[9];
                int filled = 0;
                for (int dy = -1; dy <= 1; dy++)
                    for (int dx = -1; dx <= 1; dx++)
                        window[filled++] = in[3 * ((y + dy) * width + x + dx) + channel];
                out[3 * (y * width + x) + channel] = middle_of_nine(window);
            }
}

int main(int argc, char **argv)
{
    int side = bench_argument(argc, argv, 1, 3072), count = 3 * side * side;
    unsigned char *in = NEW(unsigned char, count), *out = NEW(unsigned char, count);
    for (int i = 0; i < count; i++)
        in[i] = (unsigned char)bench_noise((unsigned)i);
    do {
        bench_start();
        despeckle(side, side, in, out);
    } while (bench_again());
    double sum = 0;
    CHECKSUM(sum, out, count);
    bench_report(sum, 2.0 * count);
    return 0;
}
