/* Timing and reporting for the benchmark programs:
 *
 *     do {
 *         reset what the work changes in place;
 *         bench_start();
 *         the work;
 *     } while (bench_again());
 *     bench_report(checksum, bytes);
 *
 * The first pass warms up. BENCH_RUNS more follow (5 by default), or fewer once BENCH_SECONDS are spent.
 * Under BENCH_WARM_UP=1 the first does not count against those. */
#ifndef BENCH_H
#define BENCH_H

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "peers.h"

#define NEW(type, count) ((type *)bench_allocate((size_t)(count), sizeof(type)))

/* Weights by position, so misplaced values show. */
#define CHECKSUM(sum, array, count)                                                                                    \
    for (long at = 0; at < (long)(count); at++)                                                                        \
    (sum) += (double)(array)[at] * (double)(1 + at % 61)

enum { BENCH_MOST_PASSES = 100 };
static double bench_ms[BENCH_MOST_PASSES], bench_started, bench_spent;
static int bench_passes;

/* kernlift cannot see through these calls, so no array stays on the device from one timed pass to the next. */
static void *(*volatile bench_calloc)(size_t, size_t) = calloc;
static int (*volatile bench_clock)(clockid_t, struct timespec *) = clock_gettime;

static inline void *bench_allocate(size_t count, size_t size)
{
    void *block = bench_calloc(count + 1, size);
    if (!block) {
        perror("calloc");
        exit(1);
    }
    return block;
}

static inline int bench_argument(int argc, char **argv, int position, int usual)
{
    int value = position < argc ? atoi(argv[position]) : usual;
    if (value < 1) {
        fprintf(stderr, "%s: sizes are positive integers\n", argv[0]);
        exit(2);
    }
    return value;
}

static inline unsigned bench_noise(unsigned seed)
{
    seed = (seed ^ 0x9e3779b9u) * 0x85ebca6bu;
    seed = (seed ^ seed >> 15) * 0xc2b2ae35u;
    return seed ^ seed >> 16;
}

/* From -4 to 4. Sums of these are exact in any order. */
static inline int bench_small(long seed) { return (int)(bench_noise((unsigned)seed) % 9) - 4; }

static inline float bench_unit(long seed) { return (float)(bench_noise((unsigned)seed) >> 8) / 16777216; }

static inline double bench_now(void)
{
    struct timespec now;
    bench_clock(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static inline void bench_start(void) { bench_started = bench_now(); }

static inline int bench_again(void)
{
    bench_spent += bench_ms[bench_passes++] = bench_now() - bench_started;
    if (getenv("KERNLIFT_LOG"))
        fputs("end of pass\n", stderr);
    const char *runs = getenv("BENCH_RUNS"), *seconds = getenv("BENCH_SECONDS");
    const char *warm_up = getenv("BENCH_WARM_UP");
    if (bench_passes == 1 && warm_up && atoi(warm_up))
        bench_spent = 0;
    if (seconds && bench_spent > 1e3 * atof(seconds))
        return 0;
    return bench_passes <= (runs ? atoi(runs) : 5) && bench_passes < BENCH_MOST_PASSES;
}

/* The operations of one pass as the source has them, on floating-point values of that size. A libm call counts as one. */
static inline void bench_arithmetic(double operations, size_t size)
{
    printf("%s_operations %.0f\n", size == sizeof(float) ? "float" : "double", operations);
}

/* `bytes` must move through the device's memory in one pass; 0 where arithmetic is the limit. */
static inline void bench_report(double checksum, double bytes)
{
    printf("checksum %.17g\nbytes %.0f\npeer_has_device %d\n", checksum, bytes, bench_peer_has_device());
    for (int pass = 0; pass < bench_passes; pass++)
        printf("pass_ms %.6f\n", bench_ms[pass]);
}

#endif
