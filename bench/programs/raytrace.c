// Mirrored spheres with shadows, four bounces deep. Arguments: the image's side, and spheres.
#include <math.h>

#include "bench.h"

typedef struct {
    float x, y, z;
} Vector;

typedef struct {
    Vector centre, colour;
    float radius, shine;
} Sphere;

#pragma acc routine seq
static Vector along(Vector from, Vector step, float t)
{
    return (Vector){from.x + t * step.x, from.y + t * step.y, from.z + t * step.z};
}

#pragma acc routine seq
static float dot(Vector a, Vector b) { return a.x * b.x + a.y * b.y + a.z * b.z; }

#pragma acc routine seq
static Vector unit(Vector v) { return along((Vector){0, 0, 0}, v, 1 / sqrtf(dot(v, v))); }

#pragma acc routine seq
static int first_hit(int count, const Sphere *spheres, Vector origin, Vector direction, float *distance)
{
    int hit = -1;
    *distance = 1e30f;
    for (int s = 0; s < count; s++) {
        Vector offset = along(spheres[s].centre, origin, -1);
        float middle = dot(offset, direction);
        float depth = middle * middle - dot(offset, offset) + spheres[s].radius * spheres[s].radius;
        if (depth < 0)
            continue;
        float t = middle - sqrtf(depth);
        if (t > 1e-2f && t < *distance) {
            *distance = t;
            hit = s;
        }
    }
    return hit;
}

#pragma kernlift kernel
static void render(int side, int count, const Sphere *spheres, unsigned char *rgb)
{
#pragma omp FOR(collapse(2) map(to : spheres[:count]) map(from : rgb[:3 * side * side])) ON_CPU(schedule(dynamic))
#pragma acc parallel loop collapse(2) copyin(spheres[:count]) copyout(rgb[:3 * side * side])
    for (int y = 0; y < side; y++)
        for (int x = 0; x < side; x++) {
            Vector origin = {0, 0, 0}, colour = {0, 0, 0}, sun = {0.48f, 0.6f, -0.64f};
            Vector direction = unit((Vector){(float)x / side - 0.5f, 0.5f - (float)y / side, 1});
            float strength = 1, distance;
            for (int bounce = 0; bounce < 4; bounce++) {
                int hit = first_hit(count, spheres, origin, direction, &distance);
                if (hit < 0) {
                    colour = along(colour, (Vector){0.5f, 0.7f, 1}, strength);
                    break;
                }
                origin = along(origin, direction, distance);
                Vector normal = unit(along(origin, spheres[hit].centre, -1));
                float light = first_hit(count, spheres, origin, sun, &distance) < 0 ? fmaxf(dot(normal, sun), 0) : 0;
                colour = along(colour, spheres[hit].colour, strength * (1 - spheres[hit].shine) * (0.1f + 0.9f * light));
                strength *= spheres[hit].shine;
                direction = along(direction, normal, -2 * dot(direction, normal));
            }
            unsigned char *pixel = rgb + 3 * (y * side + x);
            pixel[0] = (unsigned char)(255 * fminf(colour.x, 1));
            pixel[1] = (unsigned char)(255 * fminf(colour.y, 1));
            pixel[2] = (unsigned char)(255 * fminf(colour.z, 1));
        }
}

int main(int argc, char **argv)
{
    int side = bench_argument(argc, argv, 1, 2048), count = bench_argument(argc, argv, 2, 100);
    Sphere *spheres = NEW(Sphere, count);
    for (int s = 0; s < count; s++) {
        Vector centre = {20 * bench_unit(8 * s) - 10, 20 * bench_unit(8 * s + 1) - 10, 15 + 10 * bench_unit(8 * s + 2)};
        Vector colour = {bench_unit(8 * s + 3), bench_unit(8 * s + 4), bench_unit(8 * s + 5)};
        spheres[s] = (Sphere){centre, colour, 0.5f + bench_unit(8 * s + 6), bench_unit(8 * s + 7)};
    }
    unsigned char *rgb = NEW(unsigned char, 3 * side * side);
    do {
        bench_start();
        render(side, count, spheres, rgb);
    } while (bench_again());
    double sum = 0;
    CHECKSUM(sum, rgb, 3 * side * side);
    // Only the rays from the eye are counted.
    bench_arithmetic(17.0 * count * side * side, sizeof(float));
    bench_report(sum, 0);
    return 0;
}
