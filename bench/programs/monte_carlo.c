// Prices an Asian option over paths of 32 steps, with a hashed generator. Argument: paths.
#include <math.h>
#include <stdint.h>

#include "bench.h"

#pragma acc routine seq
static double uniform(uint64_t counter)
{
    uint64_t z = (counter + 1) * 0x9e3779b97f4a7c15u;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9u;
    z = (z ^ z >> 27) * 0x94d049bb133111ebu;
    return ((double)((z ^ z >> 31) >> 12) + 0.5) / 4503599627370496.0;
}

#pragma acc routine seq
static double normal(uint64_t counter)
{
    return sqrt(-2 * log(uniform(2 * counter))) * cos(6.283185307179586 * uniform(2 * counter + 1));
}

#pragma kernlift kernel
static double price(int paths, int steps, double strike, double rate, double volatility)
{
    double drift = (rate - volatility * volatility / 2) / steps, shock = volatility / sqrt(steps), payoff = 0;
#pragma omp FOR() reduction(+ : payoff)
#pragma acc parallel loop reduction(+ : payoff)
    for (int p = 0; p < paths; p++) {
        double spot = 100, total = 0;
        for (int s = 0; s < steps; s++) {
            spot *= exp(drift + shock * normal((uint64_t)p * steps + s));
            total += spot;
        }
        payoff += fmax(total / steps - strike, 0);
    }
    return exp(-rate) * payoff / paths;
}

int main(int argc, char **argv)
{
    int paths = bench_argument(argc, argv, 1, 1 << 21);
    volatile double result;
    do {
        bench_start();
        result = price(paths, 32, 100, 0.03, 0.2);
    } while (bench_again());
    bench_arithmetic(15.0 * 32 * paths, sizeof(double));
    bench_report(result, 0);
    return 0;
}
