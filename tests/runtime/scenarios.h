/* Scenarios drive the runtime as generated launchers do, with kernels that are written by hand. */
#ifndef SCENARIOS_H
#define SCENARIOS_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "run.h"

#define CHECK(condition)                                                                                               \
    ((condition) ? (void)0 : (fprintf(stderr, "%s:%d: %s does not hold\n", __FILE__, __LINE__, #condition), exit(3)))

#define ARGS(...) (int)(sizeof((kernlift_arg[]){__VA_ARGS__}) / sizeof(kernlift_arg)), ((kernlift_arg[]){__VA_ARGS__})
#define VALUE(variable) kernlift_value(&(variable), sizeof(variable))
#define COUNTS(...) ((kernlift_int[]){__VA_ARGS__})
#define AXES(...)                                                                                                      \
    (int)(sizeof((kernlift_axis[]){__VA_ARGS__}) / sizeof(kernlift_axis)), ((kernlift_axis[]){__VA_ARGS__})

/* Makes the attempts of `offload`, an expression that uses `call`, and sets `on_device`. */
#define CALL(on_device, marked, offload)                                                                               \
    do {                                                                                                               \
        kernlift_call storage, *call = &storage;                                                                       \
        kernlift_begin(call, marked);                                                                                  \
        while (kernlift_attempt(call))                                                                                 \
            offload;                                                                                                   \
        on_device = kernlift_commit(call);                                                                             \
    } while (0)

#define ON_DEVICE(offload)                                                                                             \
    do {                                                                                                               \
        int ran_on_device;                                                                                             \
        CALL(ran_on_device, &mark, offload);                                                                           \
        CHECK(ran_on_device);                                                                                          \
    } while (0)

#define ON_HOST(offload)                                                                                               \
    do {                                                                                                               \
        int ran_on_device;                                                                                             \
        CALL(ran_on_device, &mark, offload);                                                                           \
        CHECK(!ran_on_device);                                                                                         \
    } while (0)

/* Its program is kernels.cl. */
extern kernlift_mark mark;

/* Bytes that have crossed since the last call. */
long take_uploaded(void);
long take_downloaded(void);
long take_launches(void);
int *counting(long count);
/* y[i] = a * x[i] + y[i], with `work` for each element. */
int offload_axpy(kernlift_call *call, long n, int a, const int *x, int *y, double work);
/* Adds 1 to a block of a matrix. */
int offload_bump(kernlift_call *call, long rows, long columns, long stride, int *block);
/* The inner cells of `to` get the average of their neighbours in `from`. */
int offload_sweep(kernlift_call *call, long n, const int *from, int *to);
void sweep(long n, const int *from, int *to);
/* out[y][x] = in[y][x] + 1 */
int offload_rows(kernlift_call *call, long height, long width, int **in, int **out);
int offload_scatter(kernlift_call *call, long n, const int *index, const int *in, int *out);

#define SCENARIOS(X)                                                                                                   \
    X(axpy) X(overlaps) X(page_edges) X(time_loop) X(thin_box) X(wavefront) X(steering) X(grids) X(large)              \
    X(random_calls) X(gather_scatter) X(rows) X(deep_rows) X(written_table) X(threads) X(forked) X(rounding)           \
    X(fallback) X(estimates) X(faults) X(arithmetic) X(structure) X(verified) X(own_arrays) X(no_driver) X(huge)       \
    X(boxes) X(growing_windows) X(random_regions) X(resident_loop) X(element_by_element) X(eviction) X(kept_probes) \
    X(ways_out) X(lost_results) X(region_estimates) X(stale_copy) X(kept_rows) X(eviction_order) X(crowded_device) X(late_start)

#define DECLARE(name) void name(void);
SCENARIOS(DECLARE)

#endif
