// Gravity with each pair taken once, and its pull added to both bodies. Argument: bodies.
#include <math.h>

#include "bench.h"

typedef struct {
    double place[3], speed[3], mass;
} Body;

#pragma kernlift kernel
static void kick(int n, double dt, Body *bodies)
{
    for (int i = 0; i < n; i++)
        for (int j = i + 1; j < n; j++) {
            double gap[3], squared = 1e-4;
            for (int k = 0; k < 3; k++) {
                gap[k] = bodies[j].place[k] - bodies[i].place[k];
                squared += gap[k] * gap[k];
            }
            double scale = dt / (squared * sqrt(squared));
            for (int k = 0; k < 3; k++) {
                bodies[i].speed[k] += gap[k] * bodies[j].mass * scale;
                bodies[j].speed[k] -= gap[k] * bodies[i].mass * scale;
            }
        }
}

int main(int argc, char **argv)
{
    int n = bench_argument(argc, argv, 1, 16384);
    Body *bodies = NEW(Body, n);
    do {
        for (int i = 0; i < n; i++)
            bodies[i] = (Body){{bench_unit(3 * i), bench_unit(3 * i + 1), bench_unit(3 * i + 2)}, {0}, 1 + i % 3};
        bench_start();
        kick(n, 0.01, bodies);
    } while (bench_again());
    double sum = 0;
    for (int i = 0; i < n; i++)
        sum += (fabs(bodies[i].speed[0]) + fabs(bodies[i].speed[2])) * (1 + i % 61);
    bench_arithmetic(15.0 * n * n, sizeof(double));
    bench_report(sum, 0);
    return 0;
}
