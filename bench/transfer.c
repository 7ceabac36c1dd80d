/* The runtime's transfers and overheads, beside plain OpenCL calls on the same device. Each figure is a median.
 *
 *     cc -O2 -Isrc/runtime bench/transfer.c src/runtime/{.,opencl}/[a-z]*.c -o transfer
 *     KERNLIFT_OFFLOAD=always ./transfer [MEGABYTES]
 *
 * With KERNLIFT_OFFLOAD=auto it times only calls that stay on the host. */
#include <stdio.h>
#include <stdlib.h>

#include "device.h"

static const char *const lines[] = {"#define AT(name) ((global float *)(name + name##_at))",
                                    "kernel void saxpy(long n, global char *x, long x_at, global char *y, long y_at)",
                                    "{ long i = get_global_id(0); if (i < n) AT(y)[i] += 2 * AT(x)[i]; }",
                                    "kernel void fill(long n, global char *x, long x_at, global char *y, long y_at)",
                                    "{ long i = get_global_id(0); if (i < n) AT(y)[i] = 3; }",
                                    0};
static kernlift_program program = {"transfer.cl", "0", lines, 0, 0};
static kernlift_mark mark = {"transfer", "transfer.c", &program, 1, 0, 0};

/* A call of `nests` equal nests over `items` elements, which reads `reads` of x and touches `writes` of y. */
typedef struct job {
    const char *kernel;
    long items, reads, writes;
    int how, nests;
    double work;
} job;

static float *x, *y;
static long count;
static kernlift_block blocks[2];

static void offload(kernlift_call *call, const job *j)
{
    for (int nest = 0; nest < j->nests; nest++) {
        kernlift_array *xs = kernlift_array_at(call, "x", x, 4, "f32"), *ys = kernlift_array_at(call, "y", y, 4, "f32");
        kernlift_touch(xs, KERNLIFT_READ, 0, 1, &(kernlift_axis){j->reads, 1});
        kernlift_touch(ys, j->how, 0, 1, &(kernlift_axis){j->writes, 1});
        kernlift_arg args[] = {kernlift_value(&j->items, 8), kernlift_buffer(xs), kernlift_buffer(ys)};
        if (!kernlift_bind(call, j->work) || !kernlift_map(call, j->kernel, 1, &j->items, 0, 3, args))
            return;
        kernlift_release(call);
    }
}

static int runs_on_device(const job *j)
{
    kernlift_call call;
    kernlift_begin(&call, &mark);
    while (kernlift_attempt(&call))
        offload(&call, j);
    return kernlift_commit(&call);
}

static void require(int holds, const char *what)
{
    if (!holds) {
        fprintf(stderr, "transfer: %s\n", what);
        exit(1);
    }
}

static void on_device(const job *j) { require(runs_on_device(j), "a call ran on the host"); }

static void on_host_10000_times(const job *j)
{
    for (int i = 0; i < 10000; i++)
        require(!runs_on_device(j), "a call ran on the device");
}

static void plain(const job *j)
{
    kernlift_handle queue = kernlift_the_device.queue, buffer = blocks[0].buffer;
    int how = KERNLIFT_BLOCKING | (j->reads ? KERNLIFT_UPLOAD : 0);
    int status = j->reads && j->writes ? kernlift_driver_copy(queue, blocks[1].buffer, 0, buffer, 0, 4 * count)
                                       : kernlift_driver_send(queue, how, buffer, 0, j->reads ? x : y, 4 * count, 0);
    require(!status && !kernlift_driver_finish(queue), "a plain OpenCL call failed");
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median_ms(void (*action)(const job *), job j)
{
    enum { SAMPLES = 5 };
    double ms[SAMPLES];
    action(&j);
    for (int i = 0; i < SAMPLES; i++) {
        double start = kernlift_now_ms();
        action(&j);
        ms[i] = kernlift_now_ms() - start;
    }
    qsort(ms, SAMPLES, sizeof *ms, ascending);
    return ms[SAMPLES / 2];
}

static void show(const char *what, double ms, long floats)
{
    printf("%-46s %9.3f ms %8.1f GB/s\n", what, ms, 4e-6 * (double)floats / ms);
}

static void time_device(void)
{
    const int both = KERNLIFT_READ | KERNLIFT_WRITE;
    const long half = count / 2;
    kernlift_task task = {0};
    on_device(&(job){"fill", 1, 0, 1, KERNLIFT_WRITE, 1, 0});
    printf("%s, started in %.0f ms; arrays of %ld MB\n", kernlift_global.device_name, kernlift_global.startup_ms,
           count >> 18);
    job saxpy = {"saxpy", half, half, half, both, 1, 0};
    double start = kernlift_now_ms();
    on_device(&saxpy);
    show("saxpy on half of each, the first large call", kernlift_now_ms() - start, 3 * half);
    require(y[half - 1] == 3, "saxpy is wrong");
    double once = median_ms(on_device, saxpy);
    show("saxpy on half of each", once, 3 * half);
    saxpy.nests += kernlift_the_device.sizes.is_cpu ? 4 : 1000;
    show("  its kernel alone", (median_ms(on_device, saxpy) - once) / (saxpy.nests - 1), 3 * half);
    show("to the device", median_ms(on_device, (job){"saxpy", 1, count, 1, both, 1, 0}), count);
    show("from the device", median_ms(on_device, (job){"fill", count, 0, count, KERNLIFT_WRITE, 1, 0}), count);
    show("there and back, finding the changes",
         median_ms(on_device, (job){"saxpy", half, half, half, KERNLIFT_MAY_WRITE, 1, 0}), 3 * half);
    require(kernlift_take_block(&task, &blocks[0], 4 * count) && kernlift_take_block(&task, &blocks[1], 4 * count),
            "the device is out of memory");
    show("clEnqueueWriteBuffer", median_ms(plain, (job){.reads = 1}), count);
    show("clEnqueueReadBuffer", median_ms(plain, (job){.writes = 1}), count);
    show("clEnqueueCopyBuffer, read and written", median_ms(plain, (job){.reads = 1, .writes = 1}), 2 * count);
    printf("a small call: %.1f us\n", 1e3 * median_ms(on_device, (job){"saxpy", 256, 256, 256, both, 1, 0}));
    printf("a small nest of many: %.1f us\n", median_ms(on_device, (job){"saxpy", 256, 256, 256, both, 10000, 0}) / 10);
}

int main(int argc, char **argv)
{
    count = (argc > 1 ? atol(argv[1]) : 1024) << 18;
    require(count > 0 && (x = malloc(4 * (size_t)count)) && (y = malloc(4 * (size_t)count)), "no memory for that size");
    for (long i = 0; i < count; i++)
        x[i] = y[i] = 1;
    require(kernlift_start_process(), "offloading is off");
    if (kernlift_global.mode == KERNLIFT_MODE_ALWAYS) {
        time_device();
        return 0;
    }
    job small = {"saxpy", count, count, count, KERNLIFT_READ | KERNLIFT_WRITE, 1, 1};
    printf("a call that is left at a glance: %.1f ns\n", 100 * median_ms(on_host_10000_times, small));
    small.work = KERNLIFT_TRIFLE;
    printf("a call that is left after its rehearsal: %.1f ns\n", 100 * median_ms(on_host_10000_times, small));
    return 0;
}
