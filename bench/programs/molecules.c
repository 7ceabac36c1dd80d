// Lennard-Jones atoms in a periodic box, with fixed lists of neighbours. Arguments: an edge's atoms less 4, and steps.
#include <math.h>

#include "bench.h"

enum { MOST_NEIGHBOURS = 80 };

typedef struct {
    double x, y, z;
} Vector;

static const double spacing = 1.1, cutoff = 2.5, dt = 0.002;

#pragma acc routine seq
static double nearest_image(double d, double box) { return d > box / 2 ? d - box : d < -box / 2 ? d + box : d; }

#pragma kernlift kernel
static double find_forces(int n, double box, const int *count, const int *neighbour, const Vector *place, Vector *force)
{
    double energy = 0;
#pragma omp FOR() reduction(+ : energy)
#pragma acc parallel loop present(count[:1], neighbour[:1], place[:1], force[:1]) reduction(+ : energy)
    for (int i = 0; i < n; i++) {
        Vector total = {0, 0, 0};
#pragma acc loop seq
        for (int k = 0; k < count[i]; k++) {
            int j = neighbour[i * MOST_NEIGHBOURS + k];
            double dx = nearest_image(place[i].x - place[j].x, box), dy = nearest_image(place[i].y - place[j].y, box);
            double dz = nearest_image(place[i].z - place[j].z, box), r2 = dx * dx + dy * dy + dz * dz;
            if (r2 >= cutoff * cutoff)
                continue;
            double inverse = 1 / r2, sixth = inverse * inverse * inverse, push = 48 * sixth * (sixth - 0.5) * inverse;
            total.x += push * dx;
            total.y += push * dy;
            total.z += push * dz;
            energy += 2 * sixth * (sixth - 1);
        }
        force[i] = total;
    }
    return energy;
}

#pragma kernlift kernel
static void move(int n, const Vector *force, Vector *velocity, Vector *place)
{
#pragma omp FOR()
#pragma acc parallel loop present(force[:1], velocity[:1], place[:1])
    for (int i = 0; i < n; i++) {
        place[i].x += dt * (velocity[i].x += dt * force[i].x);
        place[i].y += dt * (velocity[i].y += dt * force[i].y);
        place[i].z += dt * (velocity[i].z += dt * force[i].z);
    }
}

static int list_neighbours(int edge, int atom, int *list)
{
    int count = 0, x = atom % edge + edge, y = atom / edge % edge + edge, z = atom / edge / edge + edge;
    for (int dz = -2; dz <= 2; dz++)
        for (int dy = -2; dy <= 2; dy++)
            for (int dx = -2; dx <= 2; dx++)
                if ((dx || dy || dz) && dx * dx + dy * dy + dz * dz <= 6)
                    list[count++] = ((z + dz) % edge * edge + (y + dy) % edge) * edge + (x + dx) % edge;
    return count;
}

int main(int argc, char **argv)
{
    int edge = 4 + bench_argument(argc, argv, 1, 60), steps = bench_argument(argc, argv, 2, 20), n = edge * edge * edge;
    int *count = NEW(int, n), *neighbour = NEW(int, n * MOST_NEIGHBOURS);
    Vector *place = NEW(Vector, n), *velocity = NEW(Vector, n), *force = NEW(Vector, n);
    for (int i = 0; i < n; i++)
        count[i] = list_neighbours(edge, i, neighbour + i * MOST_NEIGHBOURS);
    double energy = 0;
    do {
        for (int i = 0; i < n; i++) {
            place[i] = (Vector){spacing * (i % edge), spacing * (i / edge % edge), spacing * (i / edge / edge)};
            velocity[i] = (Vector){bench_unit(3 * i) - 0.5, bench_unit(3 * i + 1) - 0.5, bench_unit(3 * i + 2) - 0.5};
        }
        bench_start();
#pragma omp target data map(to : count[:n], neighbour[:n * MOST_NEIGHBOURS]) map(place[:n], velocity[:n]) \
    map(alloc : force[:n])
#pragma acc data copyin(count[:n], neighbour[:n * MOST_NEIGHBOURS]) copy(place[:n], velocity[:n]) create(force[:n])
        for (int t = 0; t < steps; t++) {
            energy = find_forces(n, spacing * edge, count, neighbour, place, force);
            move(n, force, velocity, place);
        }
    } while (bench_again());
    bench_arithmetic(24.0 * MOST_NEIGHBOURS * n * steps, sizeof(double));
    bench_report(energy, (4.0 * MOST_NEIGHBOURS + 172) * n * steps);
    return 0;
}
