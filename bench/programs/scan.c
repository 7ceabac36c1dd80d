// Inclusive prefix sum of ints. Argument: elements.
#include "bench.h"

#pragma kernlift kernel
static void prefix_sum(int n, const int *x, int *out)
{
#ifdef ANY_PEER
    // Neither compiler offloads a scan: sum blocks, scan those sums on the host, and scan within the blocks.
    enum { BLOCK = 1024 };
    int blocks = (n + BLOCK - 1) / BLOCK, *before = calloc(blocks + 1, sizeof *before);
#pragma omp target data map(to : x[:n]) map(from : out[:n])
#pragma acc data copyin(x[:n]) copyout(out[:n])
    {
#pragma omp FOR(map(from : before[1:blocks]))
#pragma acc parallel loop copyout(before[1:blocks]) present(x[:1])
        for (int b = 0; b < blocks; b++) {
            int sum = 0;
            for (int i = b * BLOCK; i < n && i < (b + 1) * BLOCK; i++)
                sum += x[i];
            before[b + 1] = sum;
        }
        for (int b = 1; b < blocks; b++)
            before[b] += before[b - 1];
#pragma omp FOR(map(to : before[:blocks]))
#pragma acc parallel loop copyin(before[:blocks]) present(x[:1], out[:1])
        for (int b = 0; b < blocks; b++)
            for (int i = b * BLOCK, sum = before[b]; i < n && i < (b + 1) * BLOCK; i++)
                out[i] = sum += x[i];
    }
    free(before);
#else
    int sum = 0;
    for (int i = 0; i < n; i++) {
        sum += x[i];
        out[i] = sum;
    }
#endif
}

int main(int argc, char **argv)
{
    int n = bench_argument(argc, argv, 1, 1 << 27);
    int *x = NEW(int, n), *out = NEW(int, n);
    for (int i = 0; i < n; i++)
        x[i] = bench_small(i);
    do {
        bench_start();
        prefix_sum(n, x, out);
    } while (bench_again());
    double sum = 0;
    CHECKSUM(sum, out, n);
    bench_report(sum, 8.0 * n);
    return 0;
}
