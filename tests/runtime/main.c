/* Runs the scenarios that the arguments name, and holds what they share. */
#include "scenarios.h"

/* The real kernels come from KERNLIFT_KERNEL_DIR. */
static const char *const lines[] = {"kernel void axpy(void) { compiled_in_copy }", 0};
static kernlift_program program = {"kernels.cl", "5ce0", lines, KERNLIFT_NEEDS_DOUBLE, 0};
kernlift_mark mark = {"scenario", "a \"b\"\\caf\xe9.c:1", &program, 1, 0, 0, 0};

static long take(kernlift_int *total, long *seen)
{
    long fresh = *total - *seen;
    *seen = *total;
    return fresh;
}

long take_uploaded(void)
{
    static long seen;
    return take(&kernlift_entry_of(&mark)->bytes_to_device, &seen);
}

long take_downloaded(void)
{
    static long seen;
    return take(&kernlift_entry_of(&mark)->bytes_from_device, &seen);
}

long take_launches(void)
{
    static long seen;
    return take(&kernlift_entry_of(&mark)->launches, &seen);
}

int *counting(long count)
{
    int *values = malloc(sizeof *values * (size_t)count);
    for (long i = 0; i < count; i++)
        values[i] = (int)i;
    return values;
}

int offload_axpy(kernlift_call *call, long n, int a, const int *x, int *y, double work)
{
    kernlift_array *xs = kernlift_array_at(call, "x", x, 4, "i32"), *ys = kernlift_array_at(call, "y", y, 4, "i32");
    kernlift_touch(xs, KERNLIFT_READ, 0, AXES({n, 1}));
    kernlift_touch(ys, KERNLIFT_READ | KERNLIFT_WRITE, 0, AXES({n, 1}));
    kernlift_may_coincide(xs, ys);
    if (!kernlift_bind(call, work * (double)n) ||
        !kernlift_map(call, "axpy", 1, &n, 0, ARGS(VALUE(n), VALUE(a), kernlift_buffer(xs), kernlift_buffer(ys))))
        return 0;
    kernlift_release(call);
    return 1;
}

int offload_bump(kernlift_call *call, long rows, long columns, long stride, int *block)
{
    const long one = 1;
    kernlift_array *m = kernlift_array_at(call, "block", block, 4, "i32");
    kernlift_touch(m, KERNLIFT_READ | KERNLIFT_WRITE, 0, AXES({rows, stride}, {columns, 1}));
    if (!kernlift_bind(call, (double)(rows * columns)) ||
        !kernlift_map(
            call, "bump", 2, COUNTS(columns, rows), 0,
            ARGS(VALUE(columns), VALUE(rows), VALUE(one), VALUE(one), VALUE(stride), VALUE(one), kernlift_buffer(m))))
        return 0;
    kernlift_release(call);
    return 1;
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        int is_known = 0;
#define RUN(name)                                                                                                      \
    if (strcmp(argv[i], #name) == 0)                                                                                   \
        is_known = (name(), 1);
        SCENARIOS(RUN)
        CHECK(is_known);
    }
    return 0;
}
