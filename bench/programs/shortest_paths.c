// Floyd and Warshall's shortest paths, in place. Argument: the number of vertices.
#include "bench.h"

#pragma kernlift kernel
static void shorten(int n, float *distance)
{
#pragma omp target data map(distance[:n * n])
#pragma acc data copy(distance[:n * n])
    for (int via = 0; via < n; via++)
#pragma omp FOR(collapse(2))
#pragma acc parallel loop collapse(2) present(distance[:1])
        for (int from = 0; from < n; from++)
            for (int to = 0; to < n; to++)
                if (distance[from * n + via] + distance[via * n + to] < distance[from * n + to])
                    distance[from * n + to] = distance[from * n + via] + distance[via * n + to];
}

int main(int argc, char **argv)
{
    int n = bench_argument(argc, argv, 1, 2048);
    float *distance = NEW(float, n * n);
    do {
        for (int at = 0; at < n * n; at++)
            distance[at] = at % (n + 1) == 0 ? 0 : 1 + 1000 * bench_unit(at);
        bench_start();
        shorten(n, distance);
    } while (bench_again());
    double sum = 0;
    CHECKSUM(sum, distance, n * n);
    bench_report(sum, 4.0 * n * n * n);
    return 0;
}
