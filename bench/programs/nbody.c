// All-pairs gravity on an array of structs. Argument: bodies.
#include <math.h>

#include "bench.h"

typedef struct {
    float x, y, z, mass;
} Body;

#pragma kernlift kernel
static void accelerate(int n, const Body *bodies, float *acceleration)
{
#pragma omp FOR(map(to : bodies[:n]) map(from : acceleration[:3 * n]))
#pragma acc parallel loop copyin(bodies[:n]) copyout(acceleration[:3 * n])
    for (int i = 0; i < n; i++) {
        float ax = 0, ay = 0, az = 0;
        for (int j = 0; j < n; j++) {
            float dx = bodies[j].x - bodies[i].x, dy = bodies[j].y - bodies[i].y, dz = bodies[j].z - bodies[i].z;
            float inverse = 1 / sqrtf(dx * dx + dy * dy + dz * dz + 1e-4f);
            float pull = bodies[j].mass * inverse * inverse * inverse;
            ax += pull * dx;
            ay += pull * dy;
            az += pull * dz;
        }
        acceleration[3 * i] = ax;
        acceleration[3 * i + 1] = ay;
        acceleration[3 * i + 2] = az;
    }
}

int main(int argc, char **argv)
{
    int n = bench_argument(argc, argv, 1, 32768);
    Body *bodies = NEW(Body, n);
    float *acceleration = NEW(float, 3 * n);
    for (int i = 0; i < n; i++)
        bodies[i] = (Body){bench_unit(4 * i), bench_unit(4 * i + 1), bench_unit(4 * i + 2), bench_unit(4 * i + 3)};
    do {
        bench_start();
        accelerate(n, bodies, acceleration);
    } while (bench_again());
    // The signed values cancel.
    for (int i = 0; i < 3 * n; i++)
        acceleration[i] = fabsf(acceleration[i]);
    double sum = 0;
    CHECKSUM(sum, acceleration, 3 * n);
    bench_arithmetic(20.0 * n * n, sizeof(float));
    bench_report(sum, 0);
    return 0;
}
