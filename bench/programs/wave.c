// Sound in a cube of rock: a 25-point stencil with a point source. Arguments: the cube's side, and steps.
#include <math.h>

#include "bench.h"

enum { HALO = 4 };

static const float weight[HALO + 1] = {-205.0f / 72, 8.0f / 5, -1.0f / 5, 8.0f / 315, -1.0f / 560};

#pragma kernlift kernel
static void advance(int n, const float *speed, const float *now, float *other)
{
#pragma omp FOR(collapse(3) map(to : weight))
#pragma acc parallel loop collapse(3) copyin(weight) present(speed[:1], now[:1], other[:1])
    for (int z = HALO; z < n - HALO; z++)
        for (int y = HALO; y < n - HALO; y++)
            for (int x = HALO; x < n - HALO; x++) {
                int at = (z * n + y) * n + x;
                float curvature = 3 * weight[0] * now[at];
                for (int r = 1; r <= HALO; r++)
                    curvature += weight[r] * (now[at - r] + now[at + r] + now[at - r * n] + now[at + r * n] +
                                              now[at - r * n * n] + now[at + r * n * n]);
                other[at] = 2 * now[at] - other[at] + speed[at] * curvature;
            }
}

int main(int argc, char **argv)
{
    int n = bench_argument(argc, argv, 1, 384), steps = bench_argument(argc, argv, 2, 30), cells = n * n * n;
    int source = (n / 2 * n + n / 2) * n + n / 2;
    float *speed = NEW(float, cells), *now = NEW(float, cells), *before = NEW(float, cells);
    for (int at = 0; at < cells; at++)
        speed[at] = at < cells / 2 ? 0.05f : 0.1f;
    do {
        for (int at = 0; at < cells; at++)
            now[at] = before[at] = 1 + bench_unit(at) / 64;
        bench_start();
#pragma omp target data map(to : speed[:cells]) map(now[:cells], before[:cells])
#pragma acc data copyin(speed[:cells]) copy(now[:cells], before[:cells])
        for (int t = 0; t < steps; t++) {
#pragma omp target update from(now[source:1])
#pragma acc update self(now[source:1])
            now[source] += sinf(0.2f * (float)t);
#pragma omp target update to(now[source:1])
#pragma acc update device(now[source:1])
            advance(n, speed, now, before);
            float *next = before;
            before = now;
            now = next;
        }
    } while (bench_again());
    double sum = 0;
    CHECKSUM(sum, now, cells);
    bench_report(sum, 16.0 * cells * steps);
    return 0;
}
