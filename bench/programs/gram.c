// The products of all pairs of columns: one triangle, mirrored. Arguments: columns, and rows.
#include "bench.h"

#pragma kernlift kernel
static void gram(int m, int n, const double *data, double *out)
{
#pragma omp parallel for schedule(dynamic)
    for (int i = 0; i < m; i++)
        for (int j = i; j < m; j++) {
            double sum = 0;
            for (int k = 0; k < n; k++)
                sum += data[k * m + i] * data[k * m + j];
            out[i * m + j] = out[j * m + i] = sum;
        }
}

int main(int argc, char **argv)
{
    int m = bench_argument(argc, argv, 1, 4096), n = bench_argument(argc, argv, 2, m);
    double *data = NEW(double, m * n), *out = NEW(double, m * m);
    for (int i = 0; i < m * n; i++)
        data[i] = bench_small(i);
    do {
        bench_start();
        gram(m, n, data, out);
    } while (bench_again());
    double sum = 0;
    CHECKSUM(sum, out, m * m);
    bench_report(sum, 0);
    return 0;
}
