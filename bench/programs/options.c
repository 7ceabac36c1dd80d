// Black and Scholes's prices for a book of options. Argument: options.
#include <math.h>

#include "bench.h"

typedef struct {
    float spot, strike, rate, volatility, years;
    char kind;
} Option;

#pragma acc routine seq
static float normal_below(float x) { return 0.5f * erfcf(-x * 0.70710678f); }

#pragma kernlift kernel
static void price_all(int n, const Option *book, float *price)
{
#pragma omp FOR(map(to : book[:n]) map(from : price[:n]))
#pragma acc parallel loop copyin(book[:n]) copyout(price[:n])
    for (int i = 0; i < n; i++) {
        const Option *option = &book[i];
        float spread = option->volatility * sqrtf(option->years);
        float d = (logf(option->spot / option->strike) + option->rate * option->years) / spread + spread / 2;
        float owed = option->strike * expf(-option->rate * option->years);
        if (option->kind == 'C')
            price[i] = option->spot * normal_below(d) - owed * normal_below(d - spread);
        else
            price[i] = owed * normal_below(spread - d) - option->spot * normal_below(-d);
    }
}

int main(int argc, char **argv)
{
    int n = bench_argument(argc, argv, 1, 1 << 24);
    Option *book = NEW(Option, n);
    float *price = NEW(float, n);
    for (int i = 0; i < n; i++)
        book[i] = (Option){100, 70 + 60 * bench_unit(i), 0.03f, 0.1f + bench_unit(-i) / 2, 1 + i % 5, i % 3 ? 'C' : 'P'};
    do {
        bench_start();
        price_all(n, book, price);
    } while (bench_again());
    double sum = 0;
    CHECKSUM(sum, price, n);
    bench_report(sum, (sizeof(Option) + 4.0) * n);
    return 0;
}
