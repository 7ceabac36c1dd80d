// Causal self-attention with 8 heads of 64 values. Argument: tokens.
#include <math.h>

#include "bench.h"

enum { HEADS = 8, WIDTH = 64, CHANNELS = HEADS * WIDTH };

#pragma kernlift kernel
static void attend(int tokens, const float *query, const float *key, const float *value, float *scores, float *out)
{
#pragma omp BLOCKS(collapse(2) map(to : query[:tokens * CHANNELS], key[:tokens * CHANNELS], value[:tokens * CHANNELS]) \
    map(alloc : scores[:HEADS * tokens * tokens]) map(from : out[:tokens * CHANNELS]))
#pragma acc parallel loop gang collapse(2) create(scores[:HEADS * tokens * tokens]) copyout(out[:tokens * CHANNELS]) \
    copyin(query[:tokens * CHANNELS], key[:tokens * CHANNELS], value[:tokens * CHANNELS])
    for (int h = 0; h < HEADS; h++)
        for (int t = 0; t < tokens; t++) {
            float *row = scores + (h * tokens + t) * tokens, top = -1e30f, total = 0;
            LANES(reduction(max : top))
            for (int s = 0; s <= t; s++) {
                float match = 0;
                for (int i = 0; i < WIDTH; i++)
                    match += query[t * CHANNELS + h * WIDTH + i] * key[s * CHANNELS + h * WIDTH + i];
                row[s] = match / 8;
                if (row[s] > top)
                    top = row[s];
            }
            LANES(reduction(+ : total))
            for (int s = 0; s <= t; s++) {
                row[s] = expf(row[s] - top);
                total += row[s];
            }
            LANES()
            for (int i = 0; i < WIDTH; i++) {
                float mix = 0;
                for (int s = 0; s <= t; s++)
                    mix += row[s] * value[s * CHANNELS + h * WIDTH + i];
                out[t * CHANNELS + h * WIDTH + i] = mix / total;
            }
        }
}

int main(int argc, char **argv)
{
    int tokens = bench_argument(argc, argv, 1, 2048), count = tokens * CHANNELS;
    float *query = NEW(float, count), *key = NEW(float, count), *value = NEW(float, count), *out = NEW(float, count);
    float *scores = NEW(float, HEADS * tokens * tokens);
    for (int i = 0; i < count; i++) {
        query[i] = 4 * bench_unit(3 * i) - 2;
        key[i] = 4 * bench_unit(3 * i + 1) - 2;
        value[i] = bench_unit(3 * i + 2);
    }
    do {
        bench_start();
        attend(tokens, query, key, value, scores, out);
    } while (bench_again());
    double sum = 0;
    CHECKSUM(sum, out, count);
    bench_arithmetic(2.0 * tokens * count, sizeof(float));
    bench_report(sum, 0);
    return 0;
}
