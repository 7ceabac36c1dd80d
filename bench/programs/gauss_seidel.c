// Successive over-relaxation in place, in which no loop is parallel as written. Arguments: the grid's side, the sweeps.
#include "bench.h"

#pragma kernlift kernel
static void relax(int n, int sweeps, double omega, double *u)
{
    for (int sweep = 0; sweep < sweeps; sweep++)
        for (int y = 1; y < n - 1; y++)
            for (int x = 1; x < n - 1; x++) {
                double around = u[(y - 1) * n + x] + u[(y + 1) * n + x] + u[y * n + x - 1] + u[y * n + x + 1];
                u[y * n + x] += omega * (0.25 * around - u[y * n + x]);
            }
}

int main(int argc, char **argv)
{
    int n = bench_argument(argc, argv, 1, 2048), sweeps = bench_argument(argc, argv, 2, 100);
    double *u = NEW(double, n * n);
    do {
        for (int at = 0; at < n * n; at++)
            u[at] = bench_unit(at);
        bench_start();
        relax(n, sweeps, 1.5, u);
    } while (bench_again());
    double sum = 0;
    CHECKSUM(sum, u, n * n);
    bench_report(sum, 0);
    return 0;
}
