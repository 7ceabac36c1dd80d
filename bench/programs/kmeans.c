// Lloyd's clustering of points with 16 coordinates into 32 groups. Arguments: points, and rounds.
#include <float.h>
#include <string.h>

#include "bench.h"

enum { DIMENSIONS = 16, CLUSTERS = 32 };

#pragma acc routine seq
static float squared_distance(const float *a, const float *b)
{
    float sum = 0;
    for (int d = 0; d < DIMENSIONS; d++)
        sum += (a[d] - b[d]) * (a[d] - b[d]);
    return sum;
}

#pragma kernlift kernel
static int assign(int n, const float *points, const float *centres, int *cluster)
{
    int moved = 0;
#pragma omp FOR(map(to : centres[:CLUSTERS * DIMENSIONS])) reduction(+ : moved)
#pragma acc parallel loop copyin(centres[:CLUSTERS * DIMENSIONS]) present(points[:1], cluster[:1]) reduction(+ : moved)
    for (int i = 0; i < n; i++) {
        int nearest = 0;
        float least = FLT_MAX;
#pragma acc loop seq
        for (int c = 0; c < CLUSTERS; c++) {
            float distance = squared_distance(points + i * DIMENSIONS, centres + c * DIMENSIONS);
            if (distance < least) {
                least = distance;
                nearest = c;
            }
        }
        if (cluster[i] != nearest)
            moved++;
        cluster[i] = nearest;
    }
    return moved;
}

#pragma kernlift kernel
static void gather(int n, const float *points, const int *cluster, double *sums, int *members)
{
#pragma omp FOR(map(sums[:CLUSTERS * DIMENSIONS], members[:CLUSTERS])) \
    ON_CPU(reduction(+ : sums[:CLUSTERS * DIMENSIONS], members[:CLUSTERS]))
#pragma acc parallel loop copy(sums[:CLUSTERS * DIMENSIONS], members[:CLUSTERS]) present(points[:1], cluster[:1])
    for (int i = 0; i < n; i++) {
        ATOMIC members[cluster[i]]++;
#pragma acc loop seq
        for (int d = 0; d < DIMENSIONS; d++) {
            ATOMIC sums[cluster[i] * DIMENSIONS + d] += points[i * DIMENSIONS + d];
        }
    }
}

int main(int argc, char **argv)
{
    int n = bench_argument(argc, argv, 1, 1 << 21), rounds = bench_argument(argc, argv, 2, 10);
    float *points = NEW(float, n * DIMENSIONS), *centres = NEW(float, CLUSTERS * DIMENSIONS);
    int *cluster = NEW(int, n), *members = NEW(int, CLUSTERS);
    double *sums = NEW(double, CLUSTERS * DIMENSIONS);
    for (int i = 0; i < n * DIMENSIONS; i++)
        points[i] = bench_unit(i) + 2 * bench_unit(-1 - i % (41 * DIMENSIONS));
    do {
        for (int i = 0; i < CLUSTERS * DIMENSIONS; i++)
            centres[i] = points[i % (n * DIMENSIONS)];
        memset(cluster, -1, n * sizeof *cluster);
        bench_start();
#pragma omp target data map(to : points[:n * DIMENSIONS]) map(cluster[:n])
#pragma acc data copyin(points[:n * DIMENSIONS]) copy(cluster[:n])
        for (int round = 0; round < rounds; round++) {
            if (assign(n, points, centres, cluster) == 0)
                break;
            memset(sums, 0, CLUSTERS * DIMENSIONS * sizeof *sums);
            memset(members, 0, CLUSTERS * sizeof *members);
            gather(n, points, cluster, sums, members);
            for (int c = 0; c < CLUSTERS; c++)
                for (int d = 0; d < DIMENSIONS && members[c] > 0; d++)
                    centres[c * DIMENSIONS + d] = (float)(sums[c * DIMENSIONS + d] / members[c]);
        }
    } while (bench_again());
    double sum = 0;
    CHECKSUM(sum, centres, CLUSTERS * DIMENSIONS);
    bench_report(sum, (8.0 * DIMENSIONS + 12) * n * rounds);
    return 0;
}
