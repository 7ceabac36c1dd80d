// Escape times, up to 500 iterations. Argument: the image's side.
#include "bench.h"

#pragma kernlift kernel
static void mandelbrot(int side, int limit, int *image)
{
#pragma omp FOR(collapse(2) map(from : image[:side * side])) ON_CPU(schedule(dynamic))
#pragma acc parallel loop collapse(2) copyout(image[:side * side])
    for (int row = 0; row < side; row++)
        for (int col = 0; col < side; col++) {
            double cr = -2 + 3.0 * col / side, ci = -1.5 + 3.0 * row / side, zr = 0, zi = 0;
            int count = 0;
            while (count < limit && zr * zr + zi * zi <= 4) {
                double next = zr * zr - zi * zi + cr;
                zi = 2 * zr * zi + ci;
                zr = next;
                count++;
            }
            image[row * side + col] = count;
        }
}

int main(int argc, char **argv)
{
    int side = bench_argument(argc, argv, 1, 4096);
    int *image = NEW(int, side * side);
    do {
        bench_start();
        mandelbrot(side, 500, image);
    } while (bench_again());
    double sum = 0;
    CHECKSUM(sum, image, side * side);
    double iterations = 0;
    for (int at = 0; at < side * side; at++)
        iterations += image[at];
    bench_arithmetic(8 * iterations, sizeof(double));
    bench_report(sum, 0);
    return 0;
}
