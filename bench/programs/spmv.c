// CSR product where most rows are short and a few have thousands of entries. Argument: rows.
#include "bench.h"

#pragma kernlift kernel
static void spmv(int rows, const int *start, const int *column, const double *entry, const double *x, double *y)
{
#pragma omp FOR(map(to : start[:rows + 1], column[:start[rows]], entry[:start[rows]], x[:rows]) map(from : y[:rows])) \
    ON_CPU(schedule(dynamic, 1024))
#pragma acc parallel loop copyin(start[:rows + 1], column[:start[rows]], entry[:start[rows]], x[:rows]) copyout(y[:rows])
    for (int r = 0; r < rows; r++) {
        double sum = 0;
#pragma acc loop vector reduction(+ : sum)
        for (int k = start[r]; k < start[r + 1]; k++)
            sum += entry[k] * x[column[k]];
        y[r] = sum;
    }
}

int main(int argc, char **argv)
{
    int rows = bench_argument(argc, argv, 1, 1 << 21);
    int *start = NEW(int, rows + 1);
    for (int r = 0; r < rows; r++)
        start[r + 1] = start[r] + 2 + 16384 / (1 + (int)(bench_noise((unsigned)r) % 8192));
    int entries = start[rows], *column = NEW(int, entries);
    double *entry = NEW(double, entries), *x = NEW(double, rows), *y = NEW(double, rows);
    for (int r = 0; r < rows; r++) {
        x[r] = r % 7;
        for (int k = start[r]; k < start[r + 1]; k++) {
            column[k] = (r + (int)(bench_noise((unsigned)k) % 20000)) % rows;
            entry[k] = bench_small(-k);
        }
    }
    do {
        bench_start();
        spmv(rows, start, column, entry, x, y);
    } while (bench_again());
    double sum = 0;
    CHECKSUM(sum, y, rows);
    bench_report(sum, 12.0 * entries + 20.0 * rows);
    return 0;
}
