// Conjugate gradient on a Poisson problem, from small kernels. Arguments: the grid's side, and iterations.
#include "bench.h"

#pragma kernlift kernel
static void laplacian(int side, const double *x, double *y)
{
#pragma omp FOR(collapse(2))
#pragma acc parallel loop collapse(2) present(x[:1], y[:1])
    for (int i = 1; i < side - 1; i++)
        for (int j = 1; j < side - 1; j++) {
            int at = i * side + j;
            y[at] = 4 * x[at] - x[at - 1] - x[at + 1] - x[at - side] - x[at + side];
        }
}

#pragma kernlift kernel
static double inner(int n, const double *x, const double *y)
{
    double sum = 0;
#pragma omp FOR() reduction(+ : sum)
#pragma acc parallel loop present(x[:1], y[:1]) reduction(+ : sum)
    for (int i = 0; i < n; i++)
        sum += x[i] * y[i];
    return sum;
}

#pragma kernlift kernel
static void combine(int n, double a, const double *x, double b, double *y)
{
#pragma omp FOR()
#pragma acc parallel loop present(x[:1], y[:1])
    for (int i = 0; i < n; i++)
        y[i] = a * x[i] + b * y[i];
}

static int solve(int side, int iterations, double *x, double *r, double *p, double *q)
{
    int n = side * side, done = 0;
    double residual = inner(n, r, r);
    for (; done < iterations && residual > 1e-20; done++) {
        laplacian(side, p, q);
        double alpha = residual / inner(n, p, q);
        combine(n, alpha, p, 1, x);
        combine(n, -alpha, q, 1, r);
        double next = inner(n, r, r);
        combine(n, 1, r, next / residual, p);
        residual = next;
    }
    return done;
}

int main(int argc, char **argv)
{
    int side = bench_argument(argc, argv, 1, 2048), iterations = bench_argument(argc, argv, 2, 200);
    int n = side * side, done;
    double *x = NEW(double, n), *r = NEW(double, n), *p = NEW(double, n), *q = NEW(double, n);
    do {
        for (int i = 1; i < side - 1; i++)
            for (int at = i * side + 1; at < (i + 1) * side - 1; at++) {
                x[at] = 0;
                r[at] = p[at] = bench_unit(at);
            }
        bench_start();
#pragma omp target data map(x[:n]) map(to : r[:n], p[:n], q[:n])
#pragma acc data copy(x[:n]) copyin(r[:n], p[:n], q[:n])
        done = solve(side, iterations, x, r, p, q);
    } while (bench_again());
    double sum = 0;
    CHECKSUM(sum, x, n);
    bench_report(sum, 14 * 8.0 * n * done);
    return 0;
}
