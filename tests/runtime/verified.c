/* For a build with KERNLIFT_VERIFY. Each mark stands for one way in which results agree or differ. */
#include <math.h>

#include "scenarios.h"

enum { N = 10 };

typedef struct item {
    signed char tag;
    float x;
    double w[2];
    void *link;
} item;

static void offload_reals(kernlift_call *call, float error, item *items, int *count)
{
    const long n = N;
    const int stored = N;
    kernlift_array *array = kernlift_array_at(call, "items", items, 32, "32:tag=i8@0,pos.x=f32@4,w=f64@8*2,link=p@24");
    kernlift_touch(array, KERNLIFT_WRITE, 0, AXES({n, 1}));
    if (kernlift_bind(call, 1) &&
        kernlift_map(call, "set_reals", 1, &n, 0, ARGS(VALUE(n), VALUE(error), kernlift_buffer(array))))
        kernlift_store(call, "count", count, &stored, "i32");
}

static void verify_reals(const char *name, int is_exact, float error, double last, int count)
{
    kernlift_mark own = {name, "verified.c:1", mark.program, is_exact, 0, 0, 0};
    item items[N] = {{0}};
    int on_device, counted = 0;
    CALL(on_device, &own, offload_reals(call, error, items, &counted));
    CHECK(!on_device && items[1].tag == 0 && counted == 0);
    for (int i = 0; i < N; i++)
        items[i] = (item){(signed char)-i, i == 3 ? -NAN : i == 4 ? 0 : (float)i, {0.5 * i, 0.5 * i}, 0};
    items[N - 1].w[1] = last;
    counted = count;
    kernlift_compare();
}

void verified(void)
{
    int m[16] = {0}, index[2] = {4, 0}, in[3] = {7, 8, 9}, out[5] = {0};
    for (int i = 0; i < 3; i++)
        verify_reals("equal", 1, 0, 4.5, N);
    verify_reals("close", 0, 1e-5f, 4.5, N);
    verify_reals("inexact", 1, 1e-5f, 4.5, N);
    verify_reals("far", 0, 0, 4.75, N);
    verify_reals("stored", 0, 0, 4.5, -3);

    ON_HOST(offload_bump(call, 4, 2, 4, m));
    for (int i = 0; i < 16; i++)
        m[i] = i % 4 < 2 ? 1 : 5;
    verify_reals("nested", 1, 0, 4.5, N);
    kernlift_compare();

    ON_HOST(offload_axpy(call, 8, 1, m, m + 1, 1));
    kernlift_compare();

    ON_HOST(offload_scatter(call, 2, index, in, out));
    out[4] = 9, out[0] = 7, out[2] = 1;
    kernlift_compare();
}

static void bump_in_region(const char *name, int gives_notice)
{
    kernlift_mark own = {name, "verified.c:2", mark.program, 1, 0, 0, 0};
    int m[8] = {0}, on_device;
    kernlift_enter("verified.c:2");
    for (int t = 0; t < 4; t++) {
        CALL(on_device, &own, offload_bump(call, 1, 8, 0, m));
        for (int i = 0; !on_device && i < 8; i++)
            m[i]++;
        kernlift_compare();
        if (gives_notice)
            kernlift_host_writes(m + 3, 4);
        CHECK(m[0] == t);
        m[3] += t == 1 ? 10 : 0;
    }
    kernlift_leave();
    CHECK(m[0] == 4 && (m[3] == 14) == gives_notice);
}

void stale_copy(void)
{
    kernlift_mark refuted = {"refuted", "verified.c:3", mark.program, 1, 0, 0, 0};
    int on_device;
    bump_in_region("told", 1);
    bump_in_region("untold", 0);
    CALL(on_device, &refuted, CHECK(!kernlift_refute(call, 1, "iterations are independent")));
    CHECK(!on_device);
    kernlift_compare();
}
