// Conway's Life on a torus of bytes. Arguments: the side, and generations.
#include "bench.h"

#pragma kernlift kernel
static void generation(int side, const unsigned char *world, unsigned char *next)
{
#pragma omp FOR(collapse(2))
#pragma acc parallel loop collapse(2) present(world[:1], next[:1])
    for (int y = 0; y < side; y++)
        for (int x = 0; x < side; x++) {
            int alive = 0;
            for (int dy = -1; dy <= 1; dy++)
                for (int dx = -1; dx <= 1; dx++)
                    if (dy != 0 || dx != 0)
                        alive += world[(y + dy + side) % side * side + (x + dx + side) % side];
            next[y * side + x] = alive == 3 || (alive == 2 && world[y * side + x]);
        }
}

int main(int argc, char **argv)
{
    int side = bench_argument(argc, argv, 1, 4096), generations = bench_argument(argc, argv, 2, 40), cells = side * side;
    unsigned char *world = NEW(unsigned char, cells), *next = NEW(unsigned char, cells);
    do {
        for (int at = 0; at < cells; at++)
            world[at] = bench_unit(at) < 0.3f;
        bench_start();
#pragma omp target data map(world[:cells], next[:cells])
#pragma acc data copy(world[:cells], next[:cells])
        for (int t = 0; t < generations; t++) {
            generation(side, world, next);
            unsigned char *old = world;
            world = next;
            next = old;
        }
    } while (bench_again());
    double sum = 0;
    CHECKSUM(sum, world, cells);
    bench_report(sum, 2.0 * cells * generations);
    return 0;
}
