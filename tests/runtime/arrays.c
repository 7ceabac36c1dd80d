/* Windows, boxes, single values and grids. */
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "scenarios.h"

void axpy(void)
{
    enum { N = 1000 };
    int *x = counting(N), *y = counting(N);
    errno = EDOM;
    ON_DEVICE(offload_axpy(call, N, 2, x, y, 1));
    CHECK(errno == EDOM);
    ON_DEVICE(offload_axpy(call, N - 1, 1, y + 1, y + 1, 1));
    ON_HOST(offload_axpy(call, 0, 1, 0, 0, 1));
    for (int i = 0; i < N; i++)
        CHECK(x[i] == i && y[i] == 6 * i);
    free(x);
    free(y);
}

/* Touches two boxes and a cell, and launches something harmless. */
static void offload_pair(kernlift_call *call, int *written, const int *read, long stride, const int *cell)
{
    const long rows = 8, columns = 4, one = 1;
    kernlift_array *a = kernlift_array_at(call, "written", written, 4, "i32");
    kernlift_touch(a, KERNLIFT_READ | KERNLIFT_WRITE, 0, AXES({rows, stride}, {columns, 1}));
    kernlift_touch(kernlift_array_at(call, "read", read, 4, "i32"), KERNLIFT_READ, 0,
                   AXES({rows, stride}, {columns, 1}));
    kernlift_watch(call, "cell", cell, 4, KERNLIFT_READ);
    if (kernlift_bind(call, 1))
        kernlift_map(
            call, "bump", 2, COUNTS(columns, rows), 0,
            ARGS(VALUE(columns), VALUE(rows), VALUE(one), VALUE(one), VALUE(stride), VALUE(one), kernlift_buffer(a)));
}

void overlaps(void)
{
    static int m[200];
    ON_HOST(offload_axpy(call, 50, 1, m, m + 49, 1));
    ON_HOST(offload_axpy(call, 50, 1, m + 1, m, 1));
    ON_HOST(offload_axpy(call, 50, 1, 0, m, 1));
    ON_HOST(offload_axpy(call, 1L << 62, 1, m, m, 1));
    ON_HOST(offload_pair(call, m, m, 10, m + 199));
    ON_HOST(offload_pair(call, m, m + 3, 10, m + 199));
    ON_HOST(offload_pair(call, m, m + 7, 10, m + 199));
    ON_HOST(offload_pair(call, m, m + 100, 10, m + 21));
    ON_HOST((offload_axpy(call, 50, 1, m, m + 50, 1), kernlift_require(call, 0, "a later check fails")));
    for (int i = 0; i < 200; i++)
        CHECK(m[i] == 0);
    ON_DEVICE(offload_axpy(call, 50, 1, m, m + 50, 1));
    ON_DEVICE(offload_pair(call, m, m + 14, 10, m + 25));
    for (int i = 0; i < 200; i++)
        CHECK(m[i] == (i < 80 && i % 10 < 4));
}

void page_edges(void)
{
    long page = sysconf(_SC_PAGESIZE), n = page / 4;
    char *map = mmap(0, (size_t)(5 * page), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    int *x = (int *)(map + page), *y = (int *)(map + 3 * page);
    CHECK(!mprotect(x, (size_t)page, PROT_READ | PROT_WRITE) && !mprotect(y, (size_t)page, PROT_READ | PROT_WRITE));
    for (int i = 0; i < n; i++)
        x[i] = i;
    CHECK(!mprotect(x, (size_t)page, PROT_READ));
    ON_DEVICE(offload_axpy(call, n, 3, x, y, 1));
    for (int i = 0; i < n; i++)
        CHECK(y[i] == 3 * i);
}

int offload_sweep(kernlift_call *call, long n, const int *from, int *to)
{
    kernlift_array *old = kernlift_array_at(call, "from", from, 4, "i32"),
                   *new = kernlift_array_at(call, "to", to, 4, "i32");
    kernlift_touch(old, KERNLIFT_READ, 1, AXES({n * n - 2, 1}));
    kernlift_touch(new, KERNLIFT_WRITE, n + 1, AXES({n - 2, n}, {n - 2, 1}));
    if (!kernlift_bind(call, 1) || !kernlift_map(call, "average", 2, COUNTS(n - 2, n - 2), 0,
                                                 ARGS(VALUE(n), kernlift_buffer(old), kernlift_buffer(new))))
        return 0;
    kernlift_release(call);
    return 1;
}

void sweep(long n, const int *from, int *to)
{
    for (long i = n; i < n * n - n; i++)
        if (i % n > 0 && i % n < n - 1)
            to[i] = (from[i - 1] + from[i + 1] + from[i - n] + from[i + n]) / 4;
}

static void offload_sweeps(kernlift_call *call, long n, int steps, int *a, int *b)
{
    for (int t = 0; t < steps && offload_sweep(call, n, t % 2 ? b : a, t % 2 ? a : b); t++)
        CHECK(((kernlift_run *)call->state)->ledger.boxes.count <= 2);
}

void time_loop(void)
{
    enum { N = 40, STEPS = 3001, BYTES = 4 * N * N };
    static int grid[2][N * N], want[2][N * N];
    for (int i = 0; i < N; i++)
        grid[0][i] = grid[1][i] = want[0][i] = want[1][i] = 1000000 + i;
    for (int t = 0; t < STEPS; t++)
        sweep(N, want[t % 2], want[1 - t % 2]);
    take_uploaded(), take_downloaded();
    ON_DEVICE(offload_sweeps(call, N, STEPS, grid[0], grid[1]));
    CHECK(memcmp(grid, want, sizeof grid) == 0);
    CHECK(take_uploaded() <= 2 * BYTES && take_downloaded() <= 2 * BYTES);
    ON_DEVICE(offload_sweeps(call, N, 1, grid[0], grid[1]));
    CHECK(take_uploaded() <= BYTES);
}

void thin_box(void)
{
    enum { ROWS = 700, STRIDE = 1000 };
    int *m = counting(ROWS * STRIDE);
    take_downloaded();
    ON_DEVICE(offload_bump(call, ROWS, 3, -STRIDE, m + (ROWS - 1) * STRIDE + 5));
    CHECK(take_downloaded() <= ROWS * 3 * 4);
    for (int i = 0; i < ROWS * STRIDE; i++)
        CHECK(m[i] == i + (i % STRIDE >= 5 && i % STRIDE < 8));
    free(m);
}

static void offload_diagonals(kernlift_call *call, long n, int *m)
{
    for (long d = 0; d < n; d++)
        if (!offload_bump(call, d + 1, 1, n - 1, m + d))
            return;
}

/* More boxes than the runtime keeps. */
void wavefront(void)
{
    enum { N = 150 };
    int *m = counting(N * N);
    take_uploaded();
    ON_DEVICE(offload_diagonals(call, N, m));
    CHECK(take_uploaded() <= 4 * N * N);
    for (int i = 0; i < N * N; i++)
        CHECK(m[i] == i + (i / N + i % N < N));
    free(m);
}

static int offload_sum(kernlift_call *call, long n, const int *x, int *total, int use)
{
    kernlift_array *xs = kernlift_array_at(call, "x", x, 4, "i32");
    kernlift_touch(xs, KERNLIFT_READ, 0, AXES({n, 1}));
    if (!kernlift_bind(call, (double)n))
        return 0;
    kernlift_scratch *cell = kernlift_scratch_of(call, 4, 1);
    kernlift_int size = kernlift_group_size(call, "sum", 0, 4);
    if (!kernlift_groups(
            call, "sum", kernlift_group_count(call, n, size), size,
            ARGS(VALUE(n), kernlift_buffer(xs), kernlift_scratch_buffer(cell), kernlift_local(4 * size))) ||
        !kernlift_fetch(call, total, cell, 0, 4, use))
        return 0;
    kernlift_release(call);
    return 1;
}

/* Bumps ever more of x until its sum reaches the limit, and stores the steps. It fails a check past `most` steps. */
static void offload_until(kernlift_call *call, long n, int *x, int limit, int most, int *steps)
{
    for (int total = 0, step = 1; total < limit; step++)
        if (!kernlift_require(call, step <= most, "too many steps") || !offload_bump(call, 1, step * 100, 0, x) ||
            !kernlift_store(call, "steps", steps, &step, "i32") ||
            !offload_sum(call, kernlift_min(n, step * 100), x, &total, KERNLIFT_STEERS))
            return;
}

void steering(void)
{
    static int x[5000];
    int steps = -1, total = 0;
    ON_HOST(offload_until(call, 5000, x, 5500, 9, &steps));
    CHECK(steps == -1 && x[0] == 0);
    ON_DEVICE(offload_until(call, 5000, x, 5500, 10, &steps));
    CHECK(steps == 10 && x[0] == 10 && x[999] == 1 && x[1000] == 0);
    ON_DEVICE((void)(offload_sum(call, 5000, x, &total, KERNLIFT_RESULT) &&
                     kernlift_store(call, "steps", &steps, &total, "i32")));
    CHECK(steps == 5500);
}

static void offload_grid(kernlift_call *call, const kernlift_int *n, const kernlift_int *group, int *m)
{
    const long one = 1, plane = n[0] * n[1];
    kernlift_array *cells = kernlift_array_at(call, "m", m, 4, "i32");
    kernlift_touch(cells, KERNLIFT_READ | KERNLIFT_WRITE, 0, AXES({n[2], plane}, {n[0], 1}, {n[1], n[0]}));
    if (kernlift_bind(call, 1))
        kernlift_map(
            call, "bump", 3, n, group,
            ARGS(VALUE(n[0]), VALUE(n[1]), VALUE(n[2]), VALUE(one), VALUE(n[0]), VALUE(plane), kernlift_buffer(cells)));
}

/* Each item runs once, whatever the group's shape and however the grid is split. */
void grids(void)
{
    static int m[3 * 70001];
    ON_DEVICE(offload_grid(call, COUNTS(3, 70001, 1), COUNTS(4, 1, 1), m));
    ON_DEVICE(offload_grid(call, COUNTS(1, 3, 70001), 0, m));
    ON_DEVICE(offload_grid(call, COUNTS(70001, 1, 3), COUNTS(100000, 100, 7), m));
    for (int i = 0; i < 3 * 70001; i++)
        CHECK(m[i] == 3);
}

void large(void)
{
    enum { N = 6000011, ROWS = 2000, STRIDE = 3000 };
    int *x = counting(N), *y = counting(N);
    ON_DEVICE(offload_axpy(call, N - 1, 2, x + 1, y + 1, 1));
    ON_DEVICE(offload_bump(call, ROWS, STRIDE - 1, STRIDE, y));
    for (int i = 0; i < N; i++)
        CHECK(y[i] == 3 * i + (i < ROWS * STRIDE && i % STRIDE < STRIDE - 1));
    free(x);
    free(y);
}

/* More than 2^31 elements, in 9 GB. */
void huge(void)
{
    const long n = (1L << 31) + 12345;
    int *x = malloc(4 * (size_t)n);
    CHECK(x);
    memset(x, 1, 4 * (size_t)n);
    ON_DEVICE(offload_axpy(call, n, 1, x, x, 1));
    CHECK(x[0] == 0x02020202 && memcmp(x, x + 1, 4 * (size_t)(n - 1)) == 0);
    free(x);
}
