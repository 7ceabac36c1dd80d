/* The joined header in the middle of a file with names that a careless runtime would trip over. It is compiled twice
 * into one program, once with SECOND, and the test adds a macro for each identifier of the header in macros.h. */
static int read, write, access;
static double now;
typedef char size;
struct range {
    size bytes;
};
#ifdef SECOND
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#define ENTRY second
#else
extern double time, qsort, getuid;
double time, qsort, getuid;
#define ENTRY first
#endif

#pragma pack(push, 1)
#include "macros.h"
#include "kernlift_runtime.h"
#include "kernlift_runtime.h"
#if queue != 12345 || count != 12345
#error "the user's macros are not back"
#endif
#include "no_macros.h"
struct packed {
    char c;
    long l;
};
#pragma pack(pop)
typedef char packing_is_back[sizeof(struct packed) == 9 ? 1 : -1];

static const char *const lines[] = {
    "kernel void twice(global char *x, long at) { ((global int *)(x + at))[get_global_id(0)] *= 2; }", 0};
static kernlift_program program = {"absent.cl", "0", lines, 0, 0};
static kernlift_mark mark = {"twice", "hostile.c:1", &program, 1, 0, 0, 0};

int first(int *x), second(int *x);

int ENTRY(int *x)
{
    const kernlift_axis axis = {4, 1};
    kernlift_call call;
    kernlift_begin(&call, &mark);
    while (kernlift_attempt(&call)) {
        kernlift_array *array = kernlift_array_at(&call, "x", x, 4, "i32");
        kernlift_touch(array, KERNLIFT_READ | KERNLIFT_WRITE, 0, 1, &axis);
        kernlift_arg arg = kernlift_buffer(array);
        if (kernlift_bind(&call, 4))
            kernlift_map(&call, "twice", 1, &axis.count, &axis.count, 1, &arg);
    }
    if (kernlift_commit(&call))
        return 1 + read + write + access + (int)now;
    for (int i = 0; i < 4; i++)
        x[i] *= 2;
    kernlift_compare();
    return 0;
}

#ifdef SECOND
int main(void)
{
    int x[4] = {1, 2, 3, 4};
    int on_device = first(x);
    on_device += second(x);
    printf("%d %d\n", on_device, x[3]);
    return 0;
}
#endif
