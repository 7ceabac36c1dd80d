/* Extents from the data, and pointer tables. */
#include "scenarios.h"

int offload_scatter(kernlift_call *call, long n, const int *index, const int *in, int *out)
{
    kernlift_array *indices = kernlift_array_at(call, "index", index, 4, "i32");
    kernlift_array *ins = kernlift_array_at(call, "in", in, 4, "i32"),
                   *outs = kernlift_array_at(call, "out", out, 4, "i32");
    kernlift_touch(indices, KERNLIFT_READ, 0, AXES({n, 1}));
    kernlift_probed(ins, KERNLIFT_READ);
    kernlift_probed(outs, KERNLIFT_READ | KERNLIFT_MAY_WRITE);
    if (!kernlift_bind(call, 1) ||
        !kernlift_probe(call, "scatter_probe", n, ARGS(VALUE(n), kernlift_buffer(indices))) ||
        !kernlift_map(call, "scatter", 1, &n, 0,
                      ARGS(VALUE(n), kernlift_buffer(indices), kernlift_buffer(ins), kernlift_buffer(outs))))
        return 0;
    kernlift_release(call);
    return 1;
}

void gather_scatter(void)
{
    enum { N = 2000, SHIFT = 100 };
    int *index = counting(N), *in = counting(3 * N / 2), *out = counting(3 * N - 2);
    for (int i = 0; i < N; i++)
        index[i] = 3 * (i * 7 % N) - 2 * SHIFT;
    ON_HOST(offload_scatter(call, N, index, out + SHIFT, out + 2 * SHIFT));
    ON_HOST(offload_scatter(call, N, index, 0, out + 2 * SHIFT));
    ON_DEVICE(offload_scatter(call, N, index, in + SHIFT, out + 2 * SHIFT));
    for (int i = 0; i < 3 * N - 2; i++)
        CHECK(out[i] == (i % 3 ? i : (i - 2 * SHIFT) / 2 + SHIFT));
    free(index);
    free(in);
    free(out);
}

int offload_rows(kernlift_call *call, long height, long width, int **in, int **out)
{
    kernlift_array *ins = kernlift_array_at(call, "in", in, 8, "p");
    kernlift_array *in_rows = kernlift_rows_of(call, "in", ins, 8, 0, "i32");
    kernlift_array *outs = kernlift_array_at(call, "out", out, 8, "p");
    kernlift_array *out_rows = kernlift_rows_of(call, "out", outs, 8, 0, "i32");
    kernlift_probed(ins, KERNLIFT_READ);
    kernlift_probed(outs, KERNLIFT_READ);
    kernlift_probed(in_rows, KERNLIFT_READ);
    kernlift_probed(out_rows, KERNLIFT_READ | KERNLIFT_MAY_WRITE);
    kernlift_may_coincide(in_rows, out_rows);
    kernlift_arg args[] = {VALUE(height), VALUE(width), kernlift_buffer(ins), kernlift_buffer(outs)};
    if (!kernlift_bind(call, 1) || !kernlift_probe(call, "rows_probe", height, 4, args) ||
        !kernlift_map(call, "rows_add", 2, COUNTS(width, height), 0, 4, args))
        return 0;
    kernlift_release(call);
    return 1;
}

static void offload_row_swaps(kernlift_call *call, long height, long width, int **a, int **b, int steps)
{
    for (int t = 0; t < steps && offload_rows(call, height, width, t % 2 ? b : a, t % 2 ? a : b);)
        t++;
}

void rows(void)
{
    enum { H = 90, W = 1001, STEPS = 10 };
    int *a[H], *b[H], *kept;
    for (int y = 0; y < H; y++)
        a[y] = counting(W), b[y] = counting(W + y * y);
    take_uploaded();
    ON_DEVICE(offload_row_swaps(call, H, W, a, b, STEPS));
    CHECK(take_uploaded() < STEPS * H * W * 4);
    ON_DEVICE(offload_rows(call, H, W, a, a));
    ON_HOST(offload_rows(call, H - 1, W, a, a + 1));
    kept = b[7], b[7] = b[80] + W - 1;
    ON_HOST(offload_rows(call, H, W, a, b));
    b[7] = kept, kept = a[3], a[3] = 0;
    ON_DEVICE(offload_rows(call, H, W, a, b));
    a[3] = kept;
    for (int y = 0; y < H; y++) {
        for (int x = 0; x < W; x++)
            CHECK(a[y][x] == x + STEPS + 1 && b[y][x] == x + STEPS + (y == 3 ? -1 : 2));
        free(a[y]);
        free(b[y]);
    }
}

static void offload_cube(kernlift_call *call, long n, int ***cube)
{
    kernlift_array *table = kernlift_array_at(call, "cube", cube, 8, "p");
    kernlift_array *planes = kernlift_rows_of(call, "cube", table, 8, 0, "p");
    kernlift_touch(table, KERNLIFT_READ, 0, AXES({n, 1}));
    kernlift_probed(planes, KERNLIFT_READ);
    kernlift_probed(kernlift_rows_of(call, "cube", planes, 8, 0, "i32"), KERNLIFT_READ | KERNLIFT_MAY_WRITE);
    if (kernlift_bind(call, 1) && kernlift_probe(call, "cube_probe", n * n, ARGS(VALUE(n), kernlift_buffer(table))))
        kernlift_map(call, "cube_negate", 3, COUNTS(n, n, n), 0, ARGS(VALUE(n), kernlift_buffer(table)));
}

void deep_rows(void)
{
    enum { N = 11 };
    int **cube[N];
    for (int z = 0; z < N; z++) {
        cube[z] = malloc(N * sizeof **cube);
        for (int y = 0; y < N; y++)
            cube[z][y] = counting(N);
    }
    ON_DEVICE(offload_cube(call, N, cube));
    for (int z = 0; z < N; free(cube[z++]))
        for (int y = 0; y < N; free(cube[z][y++]))
            for (int x = 0; x < N; x++)
                CHECK(cube[z][y][x] == -x);
}

typedef struct list {
    int count, total, *items;
} list;

static int offload_totals(kernlift_call *call, long n, list *lists)
{
    kernlift_array *table = kernlift_array_at(call, "lists", lists, 16, "16:count=i32@0,total=i32@4,items=p@8");
    kernlift_touch(table, KERNLIFT_READ | KERNLIFT_WRITE, 0, AXES({n, 1}));
    kernlift_probed(kernlift_rows_of(call, "items", table, 16, 8, "i32"), KERNLIFT_READ);
    if (!kernlift_bind(call, 1) || !kernlift_probe(call, "lists_probe", n, ARGS(VALUE(n), kernlift_buffer(table))) ||
        !kernlift_map(call, "lists_total", 1, &n, 0, ARGS(VALUE(n), kernlift_buffer(table))))
        return 0;
    kernlift_release(call);
    return 1;
}

/* The pointers beside the written members come back as they were, and one that is never followed may be junk. */
void written_table(void)
{
    enum { N = 100 };
    list lists[N];
    int *items = counting(N);
    for (int i = 0; i < N; i++)
        lists[i] = (list){i, 1, i ? items : (int *)0xDEAD0};
    ON_DEVICE((void)(offload_totals(call, N, lists) && offload_totals(call, N, lists)));
    for (int i = 0; i < N; i++)
        CHECK(lists[i].count == i && lists[i].total == 1 + i * (i - 1) &&
              lists[i].items == (i ? items : (int *)0xDEAD0));
    free(items);
}

/* Each round keeps more multiples of 3, as a filter does, then scatters through what it kept. */
static void offload_rounds(kernlift_call *call, long rounds, long step, const int *in, int *kept, int *out)
{
    kernlift_array *index = kernlift_array_at(call, "kept", kept, 4, "i32");
    kernlift_array *ins = kernlift_array_at(call, "in", in, 4, "i32"),
                   *outs = kernlift_array_at(call, "out", out, 4, "i32");
    kernlift_probed(index, KERNLIFT_READ | KERNLIFT_MAY_WRITE);
    kernlift_probed(ins, KERNLIFT_READ);
    kernlift_probed(outs, KERNLIFT_READ | KERNLIFT_MAY_WRITE);
    kernlift_int_indexed(outs, 4);
    if (!kernlift_bind(call, 1))
        return;
    CHECK(kernlift_first(index) == 0 && kernlift_end(index) == 0);
    for (long n = step; n <= rounds * step; n += step) {
        if (!kernlift_extend(call, index, KERNLIFT_WRITE, 4 * (n - step), 4 * n) ||
            !kernlift_map(call, "thirds", 1, &n, 0, ARGS(VALUE(n), kernlift_buffer(index))))
            return;
        CHECK(kernlift_first(index) == 0 && kernlift_end(index) == 4 * n);
        if (out && (!kernlift_probe(call, "scatter_probe", n, ARGS(VALUE(n), kernlift_buffer(index))) ||
                    !kernlift_map(call, "scatter", 1, &n, 0,
                                  ARGS(VALUE(n), kernlift_buffer(index), kernlift_buffer(ins), kernlift_buffer(outs)))))
            return;
    }
}

static void offload_far(kernlift_call *call, kernlift_int first, int *y)
{
    kernlift_array *far = kernlift_array_at(call, "far", (int *)((kernlift_int)y - 4 * first), 4, "i32");
    kernlift_touch(far, KERNLIFT_READ, first, AXES({1, 1}));
    kernlift_int_indexed(far, 4);
    if (kernlift_bind(call, 1)) {
        kernlift_release(call);
        offload_axpy(call, 1, 1, y, y, 1);
    }
}

void growing_windows(void)
{
    enum { ROUNDS = 5, STEP = 3000, N = ROUNDS * STEP };
    int *in = counting(3 * N), *kept = counting(N + 1), *out = counting(3 * N);
    take_uploaded(), take_downloaded();
    ON_DEVICE(offload_rounds(call, ROUNDS, STEP, in, kept, 0));
    CHECK(take_uploaded() == 0 && take_downloaded() == 4 * N && kept[N - 1] == 3 * (N - 1) && kept[N] == N);
    ON_HOST(offload_rounds(call, ROUNDS, STEP, in, kept, kept + STEP));
    ON_DEVICE(offload_rounds(call, ROUNDS, STEP, in, kept, out));
    for (int i = 0; i < 3 * N; i++)
        CHECK(out[i] == (i % 3 ? i : i / 2));
    ON_DEVICE(offload_far(call, (1L << 31) - 1, out));
    ON_HOST(offload_far(call, 1L << 31, out));
    ON_HOST(offload_far(call, -(1L << 31) - 1, out));
    free(in);
    free(kept);
    free(out);
}
