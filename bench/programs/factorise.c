// Doolittle's LU factorisation without pivoting, in the order that textbooks give it. Argument: the matrix's side.
#include "bench.h"

#pragma kernlift kernel
static void factorise(int n, double *a)
{
    for (int i = 0; i < n; i++) {
        for (int j = i; j < n; j++)
            for (int k = 0; k < i; k++)
                a[i * n + j] -= a[i * n + k] * a[k * n + j];
        for (int j = i + 1; j < n; j++) {
            for (int k = 0; k < i; k++)
                a[j * n + i] -= a[j * n + k] * a[k * n + i];
            a[j * n + i] /= a[i * n + i];
        }
    }
}

int main(int argc, char **argv)
{
    int n = bench_argument(argc, argv, 1, 2048);
    double *a = NEW(double, n * n);
    do {
        for (int at = 0; at < n * n; at++)
            a[at] = at % (n + 1) == 0 ? n : bench_unit(at);
        bench_start();
        factorise(n, a);
    } while (bench_again());
    double sum = 0;
    CHECKSUM(sum, a, n * n);
    bench_arithmetic(2.0 / 3 * n * n * n, sizeof(double));
    bench_report(sum, 0);
    return 0;
}
