// The shortest paths of two edges in a dense graph. Argument: vertices.
#include "bench.h"

#pragma kernlift kernel
static void two_edges(int n, const int *edge, int *path)
{
#pragma omp parallel for
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) {
            int best = edge[i * n + j];
            for (int k = 0; k < n; k++)
                if (edge[i * n + k] + edge[k * n + j] < best)
                    best = edge[i * n + k] + edge[k * n + j];
            path[i * n + j] = best;
        }
}

int main(int argc, char **argv)
{
    int n = bench_argument(argc, argv, 1, 4096);
    int *edge = NEW(int, n * n), *path = NEW(int, n * n);
    for (int i = 0; i < n * n; i++)
        edge[i] = (int)(bench_noise((unsigned)i) % 100000);
    do {
        bench_start();
        two_edges(n, edge, path);
    } while (bench_again());
    double sum = 0;
    CHECKSUM(sum, path, n * n);
    bench_report(sum, 0);
    return 0;
}
