// The 0/1 knapsack, with two rows of the table. Arguments: the capacity, and items.
#include "bench.h"

#pragma kernlift kernel
static int best_value(int capacity, int items, const int *weight, const int *value, int *rows)
{
    int *previous = rows, *current = rows + capacity + 1;
#pragma omp target data map(from : rows[:2 * (capacity + 1)])
#pragma acc data copyout(rows[:2 * (capacity + 1)])
    {
#pragma omp FOR()
#pragma acc parallel loop present(previous[:capacity + 1])
        for (int room = 0; room <= capacity; room++)
            previous[room] = 0;
        for (int item = 0; item < items; item++) {
            int w = weight[item], v = value[item];
#pragma omp FOR()
#pragma acc parallel loop present(previous[:capacity + 1], current[:capacity + 1])
            for (int room = 0; room <= capacity; room++) {
                int best = previous[room];
                if (room >= w && previous[room - w] + v > best)
                    best = previous[room - w] + v;
                current[room] = best;
            }
            int *finished = current;
            current = previous;
            previous = finished;
        }
    }
    return previous[capacity];
}

int main(int argc, char **argv)
{
    int capacity = bench_argument(argc, argv, 1, 2000000), items = bench_argument(argc, argv, 2, 1000);
    int *weight = NEW(int, items), *value = NEW(int, items), *rows = NEW(int, 2 * (capacity + 1));
    for (int item = 0; item < items; item++) {
        weight[item] = 1 + (int)(8.0f * bench_unit(item) * (float)capacity / (float)items);
        value[item] = 1 + (int)(1000 * bench_unit(-1 - item));
    }
    volatile int result;
    do {
        bench_start();
        result = best_value(capacity, items, weight, value, rows);
    } while (bench_again());
    bench_report(result, 8.0 * capacity * items);
    return 0;
}
