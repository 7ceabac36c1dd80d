// Levenshtein's full table, in which no loop is parallel as written. Argument: the strings' length.
#include "bench.h"

#pragma acc routine seq
static int least(int a, int b) { return a < b ? a : b; }

#pragma kernlift kernel
static void distances(int n, int m, const char *a, const char *b, int *table)
{
    int width = m + 1;
#ifdef GPU_PEER
#pragma omp target data map(to : a[:n], b[:m]) map(from : table[:(n + 1) * width])
#pragma acc data copyin(a[:n], b[:m]) copyout(table[:(n + 1) * width])
    for (int diagonal = 0; diagonal <= n + m; diagonal++) {
        int first = diagonal - least(diagonal, m), last = least(diagonal, n);
#pragma omp FOR()
#pragma acc parallel loop present(a[:1], b[:1], table[:1])
        for (int i = first; i <= last; i++) {
            int j = diagonal - i, at = i * width + j;
            table[at] = i == 0 || j == 0 ? diagonal
                                         : least(least(table[at - width], table[at - 1]) + 1,
                                                 table[at - width - 1] + (a[i - 1] != b[j - 1]));
        }
    }
#else
    for (int i = 0; i <= n; i++)
        table[i * width] = i;
    for (int j = 0; j <= m; j++)
        table[j] = j;
    for (int i = 1; i <= n; i++)
        for (int j = 1; j <= m; j++)
            table[i * width + j] = least(least(table[(i - 1) * width + j], table[i * width + j - 1]) + 1,
                                         table[(i - 1) * width + j - 1] + (a[i - 1] != b[j - 1]));
#endif
}

int main(int argc, char **argv)
{
    int n = bench_argument(argc, argv, 1, 16000), cells = (n + 1) * (n + 1);
    char *a = NEW(char, n), *b = NEW(char, n);
    int *table = NEW(int, cells);
    for (int i = 0; i < n; i++) {
        a[i] = "ACGT"[bench_noise((unsigned)i) % 4];
        b[i] = "ACGT"[bench_noise((unsigned)(n + i)) % 4];
    }
    do {
        bench_start();
        distances(n, n, a, b, table);
    } while (bench_again());
    double sum = 0;
    CHECKSUM(sum, table, cells);
    bench_report(sum, 4.0 * cells);
    return 0;
}
