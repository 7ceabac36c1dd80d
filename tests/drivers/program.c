/* Takes most paths of the runtime, with results that are exact. An update that ran twice, or by half, shows. */
#include <stdio.h>

#include "kernlift_api.h"

enum { N = 3000, SIDE = 24, STRIDE = 4096 };
static int values[N], places[N], bins[16], wide[12][STRIDE];
static double a[SIDE][SIDE], b[SIDE][SIDE], c[SIDE][SIDE];

#pragma kernlift kernel
static long step(int n, int *v)
{
    long sum = 0;
    for (int i = 0; i < n; i++) {
        v[i] += i % 7;
        sum += v[i];
    }
    return sum;
}

#pragma kernlift kernel
static void count(int n, const int *at, int *v, int *bin)
{
    for (int i = 0; i < n; i++)
        if (at[i] % 3 == 0)
            v[i] -= 5;
    for (int i = 0; i < n; i++)
        bin[at[i]]++;
}

#pragma kernlift kernel
static void column(int rows, int m[][STRIDE])
{
    for (int i = 0; i < rows; i++)
        m[i][5] += i;
}

#pragma kernlift kernel
static void multiply(int n, double x[][SIDE], double y[][SIDE], double z[][SIDE])
{
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            z[i][j] += 1;
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            for (int k = 0; k < n; k++)
                z[i][j] += x[i][k] * y[k][j];
}

static void show(long more)
{
    unsigned long hash = (unsigned long)more;
    for (int i = 0; i < N; i++)
        hash = hash * 31 + (unsigned long)(values[i] + bins[i % 16] + wide[i % 12][5] + (long)c[i % SIDE][i / 125]);
    printf("%lx\n", hash);
}

int main(void)
{
    long total = 0;
    for (int i = 0; i < N; i++)
        places[i] = i * 11 % 16, a[i % SIDE][i / 125] = i % 5, b[i / 125][i % SIDE] = i % 3;
    count(N, places, values, bins);
    column(12, wide);
    show(0);
    for (int round = 0; round < 2; round++) {
        total += step(N, values);
        multiply(SIDE, a, b, c);
    }
    show(total);
    return !kernlift_shut_down();
}
