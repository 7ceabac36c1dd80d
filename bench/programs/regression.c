// Logistic regression by gradient descent. Arguments: samples, features, and steps.
#include <math.h>

#include "bench.h"

#pragma kernlift kernel
static double find_gradient(int n, int d, const float *samples, const char *label, const double *w, double *gradient)
{
    double loss = 0;
    for (int k = 0; k < d; k++)
        gradient[k] = 0;
#pragma omp parallel for reduction(+ : loss, gradient[:d])
    for (int i = 0; i < n; i++) {
        const float *x = samples + (size_t)i * d;
        double score = 0;
        for (int k = 0; k < d; k++)
            score += w[k] * x[k];
        double p = 1 / (1 + exp(-score));
        loss -= log(label[i] ? p : 1 - p);
        for (int k = 0; k < d; k++)
            gradient[k] += (p - label[i]) * x[k];
    }
    return loss / n;
}

int main(int argc, char **argv)
{
    int n = bench_argument(argc, argv, 1, 500000), d = bench_argument(argc, argv, 2, 128);
    int steps = bench_argument(argc, argv, 3, 20);
    float *samples = NEW(float, n * d);
    char *label = NEW(char, n);
    double *w = NEW(double, d), *gradient = NEW(double, d), loss = 0;
    for (int i = 0; i < n * d; i++)
        samples[i] = bench_unit(i) - 0.5f;
    for (int i = 0; i < n; i++)
        label[i] = samples[i * d] > samples[i * d + d / 2];
    do {
        for (int k = 0; k < d; k++)
            w[k] = 0;
        bench_start();
        for (int step = 0; step < steps; step++) {
            loss = find_gradient(n, d, samples, label, w, gradient);
            for (int k = 0; k < d; k++)
                w[k] -= gradient[k] / n;
        }
    } while (bench_again());
    bench_report(loss, 4.0 * n * d * steps);
    return 0;
}
