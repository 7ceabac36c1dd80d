// A saturating addition to each byte of an image. Argument: bytes.
#include "bench.h"

#pragma kernlift kernel
static void brighten(int n, const unsigned char *in, unsigned char *out)
{
#pragma omp parallel for
    for (int i = 0; i < n; i++)
        out[i] = (unsigned char)(in[i] > 215 ? 255 : in[i] + 40);
}

int main(int argc, char **argv)
{
    int n = bench_argument(argc, argv, 1, 1 << 28);
    unsigned char *in = NEW(unsigned char, n), *out = NEW(unsigned char, n);
    for (int i = 0; i < n; i++)
        in[i] = (unsigned char)bench_noise((unsigned)i);
    do {
        bench_start();
        brighten(n, in, out);
    } while (bench_again());
    double sum = 0;
    CHECKSUM(sum, out, n);
    bench_report(sum, 2.0 * n);
    return 0;
}
