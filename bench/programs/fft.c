// A radix-2 Fourier transform in Stockham's order, between two buffers. Argument: log2 of the length.
#include <math.h>

#include "bench.h"

typedef struct {
    double re, im;
} Complex;

#pragma kernlift kernel
static void butterflies(int n, int span, const Complex *in, Complex *out)
{
#pragma omp FOR(collapse(2))
#pragma acc parallel loop collapse(2) present(in[:1], out[:1])
    for (int block = 0; block < n / (2 * span); block++)
        for (int k = 0; k < span; k++) {
            double angle = -M_PI * k / span, c = cos(angle), s = sin(angle);
            Complex even = in[block * span + k], odd = in[block * span + k + n / 2];
            Complex turned = {c * odd.re - s * odd.im, s * odd.re + c * odd.im};
            out[2 * block * span + k] = (Complex){even.re + turned.re, even.im + turned.im};
            out[2 * block * span + k + span] = (Complex){even.re - turned.re, even.im - turned.im};
        }
}

int main(int argc, char **argv)
{
    int bits = bench_argument(argc, argv, 1, 23), n = 1 << bits;
    Complex *signal = NEW(Complex, n), *spare = NEW(Complex, n);
    do {
        for (int i = 0; i < n; i++)
            signal[i] = (Complex){bench_unit(i), 0};
        bench_start();
#pragma omp target data map(signal[:n]) map(from : spare[:n])
#pragma acc data copy(signal[:n]) copyout(spare[:n])
        for (int span = 1; span < n; span *= 2) {
            butterflies(n, span, signal, spare);
            Complex *result = spare;
            spare = signal;
            signal = result;
        }
    } while (bench_again());
    double sum = 0;
    for (int i = 0; i < n; i++)
        sum += (fabs(signal[i].re) + fabs(signal[i].im)) * (1 + i % 61);
    bench_report(sum, 32.0 * n * bits);
    return 0;
}
