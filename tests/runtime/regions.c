/* Arrays that stay on the device between calls. */
#include <sys/wait.h>
#include <unistd.h>

#include "opencl/api.h"
#include "scenarios.h"

void resident_loop(void)
{
    enum { N = 64, STEPS = 100, BYTES = 4 * N * N, SPOT = 5 * N + 5 };
    static int grid[2][N * N], want[2][N * N];
    int on_stack = 0;
    for (int i = 0; i < N * N; i++)
        grid[0][i] = grid[1][i] = want[0][i] = want[1][i] = i * 37 % 1000;
    take_uploaded(), take_downloaded();
    kernlift_enter("outer");
    for (int t = 0; t < STEPS; t++) {
        int *now = grid[1 - t % 2];
        kernlift_enter("inner");
        ON_DEVICE(offload_sweep(call, N, grid[t % 2], now));
        kernlift_leave();
        sweep(N, want[t % 2], want[1 - t % 2]);
        kernlift_host_writes_object(&on_stack);
        kernlift_host_waits();
        kernlift_host_writes(now + SPOT, 4);
        CHECK(now[SPOT] == want[1 - t % 2][SPOT]);
        now[SPOT] = want[1 - t % 2][SPOT] = 5000;
    }
    CHECK(take_uploaded() <= 3 * BYTES && take_downloaded() == 4 * STEPS);
    kernlift_leave();
    CHECK(take_downloaded() <= 2 * BYTES && memcmp(grid, want, sizeof grid) == 0);
    grid[0][SPOT] = want[0][SPOT] = 0;
    ON_DEVICE(offload_sweep(call, N, grid[0], grid[1]));
    sweep(N, want[0], want[1]);
    CHECK(memcmp(grid, want, sizeof grid) == 0);
}

static kernlift_opencl driver;
static long reads;

static int count_read(void *queue, void *buffer, unsigned blocks, size_t at, size_t bytes, void *host, unsigned count,
                      void *const *waits, void **event)
{
    __atomic_add_fetch(&reads, 1, __ATOMIC_RELAXED);
    return driver.EnqueueReadBuffer(queue, buffer, blocks, at, bytes, host, count, waits, event);
}

void element_by_element(void)
{
    enum { N = 100000 };
    int *x = counting(N);
    kernlift_enter("here");
    ON_DEVICE(offload_axpy(call, N, 1, x, x, 1));
    driver = kernlift_cl;
    kernlift_cl.EnqueueReadBuffer = count_read;
    for (int i = 0; i < N; i++) {
        kernlift_host_writes(x + i, 4);
        x[i]++;
    }
    kernlift_cl = driver;
    ON_DEVICE(offload_axpy(call, N, 1, x, x, 1));
    kernlift_leave();
    CHECK(reads > 0 && reads < 200);
    for (int i = 0; i < N; i++)
        CHECK(x[i] == 4 * i + 2);
    free(x);
}

/* With room for less than three of its slices. */
void eviction(void)
{
    enum { SLICE = 1 << 18, SLICES = 7 };
    int *x = counting(SLICES * SLICE);
    kernlift_enter("here");
    for (int i = 0; i < 2 * SLICES; i++) {
        ON_DEVICE(offload_bump(call, 1, SLICE, 0, x + i % SLICES * SLICE));
        CHECK(kernlift_the_device.held_bytes - kernlift_the_device.pooled_bytes <= 3 << 20);
    }
    kernlift_leave();
    for (int i = 0; i < SLICES * SLICE; i++)
        CHECK(x[i] == i + 2);
    free(x);
}

/* Three slices fit. The one that is used again and again stays. */
void eviction_order(void)
{
    enum { SLICE = 1 << 18, SLICES = 7 };
    int *x = counting(SLICES * SLICE);
    kernlift_enter("here");
    take_uploaded();
    for (int i = 1; i < SLICES; i++) {
        ON_DEVICE(offload_bump(call, 1, SLICE, 0, x));
        ON_DEVICE(offload_bump(call, 1, SLICE, 0, x + i * SLICE));
    }
    CHECK(take_uploaded() == 4L * SLICES * SLICE);
    kernlift_leave();
    for (int i = 0; i < SLICES * SLICE; i++)
        CHECK(x[i] == i + (i < SLICE ? SLICES - 1 : 1));
    free(x);
}

static void *create_in_little_memory(void *context, unsigned long flags, size_t bytes, void *host, int *status)
{
    if (kernlift_the_device.held_bytes + (long)bytes <= 5 << 20)
        return driver.CreateBuffer(context, flags, bytes, host, status);
    *status = -4;
    return 0;
}

/* Another program has most of the device's memory. */
void crowded_device(void)
{
    enum { SLICE = 1 << 19, SLICES = 5 };
    int *x = counting(SLICES * SLICE), one = 0;
    ON_DEVICE(offload_bump(call, 1, 1, 0, &one));
    driver = kernlift_cl;
    kernlift_cl.CreateBuffer = create_in_little_memory;
    kernlift_enter("here");
    for (int i = 0; i < 2 * SLICES; i++)
        ON_DEVICE(offload_bump(call, 1, SLICE, 0, x + i % SLICES * SLICE));
    kernlift_leave();
    kernlift_cl = driver;
    for (int i = 0; i < SLICES * SLICE; i++)
        CHECK(x[i] == i + 2);
    free(x);
}

void kept_probes(void)
{
    enum { N = 1000 };
    int *index = counting(N), *in = counting(N), *out = counting(2 * N);
    kernlift_enter("here");
    take_launches();
    for (int t = 0; t < 10; t++) {
        ON_DEVICE(offload_scatter(call, N, index, in, out));
        ON_DEVICE(offload_bump(call, 1, N, 0, in));
    }
    CHECK(take_launches() == 21);
    kernlift_host_writes(index, 4);
    index[0] = 2 * N - 2;
    ON_DEVICE(offload_scatter(call, N, index, in, out));
    ON_DEVICE(offload_bump(call, 1, 1, 0, index));
    ON_DEVICE(offload_scatter(call, N, index, in, out));
    CHECK(take_launches() == 5);
    kernlift_leave();
    CHECK(out[0] == 9 && out[N - 1] == N / 2 + 9 && out[N] == N && out[2 * N - 2] == N + 9 && out[2 * N - 1] == N + 9);
    free(index);
    free(in);
    free(out);
}

void kept_rows(void)
{
    enum { H = 20, W = 300, STEPS = 10 };
    int *a[H], *b[H], *spare = counting(W), *kept;
    for (int y = 0; y < H; y++)
        a[y] = counting(W), b[y] = counting(W);
    kernlift_enter("here");
    take_launches();
    for (int t = 0; t < STEPS; t++)
        ON_DEVICE(offload_rows(call, H, W, t % 2 ? b : a, t % 2 ? a : b));
    CHECK(take_launches() == STEPS + 4);
    kernlift_host_writes(a + 3, sizeof *a);
    kept = a[3], a[3] = spare;
    ON_DEVICE(offload_rows(call, H, W, a, b));
    kernlift_leave();
    a[3] = kept;
    for (int y = 0; y < H; free(a[y]), free(b[y++]))
        for (int x = 0; x < W; x++)
            CHECK(a[y][x] == x + STEPS && b[y][x] == x + 1 + (y == 3 ? 0 : STEPS));
    free(spare);
}

static int counter[8];

static void print_counter(void) { printf("%d\n", counter[7]); }

/* An original with a marked call in it, a fork, and an exit. */
void ways_out(void)
{
    int own[8] = {0}, status;
    atexit(print_counter);
    kernlift_enter("here");
    ON_DEVICE(offload_bump(call, 1, 8, 0, counter));
    kernlift_suspend();
    ON_DEVICE(offload_bump(call, 1, 8, 0, own));
    kernlift_resume();
    CHECK(own[7] == 1 && counter[7] == 0);
    pid_t child = fork();
    if (child == 0) {
        ON_HOST(offload_bump(call, 1, 8, 0, counter));
        kernlift_host_writes_all();
        kernlift_leave();
        _exit(counter[7] == 1 ? 0 : 1);
    }
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    ON_DEVICE(offload_bump(call, 1, 8, 0, counter));
}

static int fail_to_finish(void *queue) { return driver.Finish(queue) | -5; }

void lost_results(void)
{
    kernlift_enter("lost.c:1");
    ON_DEVICE(offload_bump(call, 1, 8, 0, counter));
    driver = kernlift_cl;
    kernlift_cl.Finish = fail_to_finish;
    kernlift_host_waits();
    kernlift_cl = driver;
    kernlift_host_reads(counter + 7, 4);
    print_counter();
}

/* Returns how many of its calls ran on the device. Each takes the host 2 ms, and its transfers take 3. */
static int run_region(int steps, double expected, int host_writes)
{
    enum { N = 100000 };
    static int x[N], y[N];
    int device_calls = 0, on_device;
    x[N - 1] = 1, y[N - 1] = 0;
    kernlift_enter("here");
    kernlift_expect(expected);
    for (int t = 0; t < steps; t++) {
        CALL(on_device, &mark, offload_axpy(call, N, 1, x, y, 60));
        y[N - 1] += !on_device;
        device_calls += on_device;
        if (host_writes)
            kernlift_host_writes_all();
    }
    kernlift_leave();
    CHECK(y[N - 1] == steps);
    return device_calls;
}

/* One mark is called four times in each round. The gain so far reaches a start-up only when the loop is nearly over. */
void late_start(void)
{
    enum { N = 100000, ROUNDS = 3 };
    static int x[N], y[N];
    kernlift_mark light = mark;
    light.name = "light", light.state = 0;
    kernlift_enter("here");
    kernlift_expect(ROUNDS);
    for (int t = 0; t < ROUNDS; t++) {
        for (int k = 0; k < 4; k++)
            ON_HOST(offload_axpy(call, N, 1, x, y, 360));
        int on_device;
        CALL(on_device, &light, offload_axpy(call, N, 1, x, y, 10));
        CHECK(!on_device);
    }
    kernlift_leave();
}

/* Under `auto`, with a start-up of 100 ms. */
void region_estimates(void)
{
    CHECK(run_region(1000, 1000, 1) == 0);
    CHECK(run_region(10, 10, 0) == 0);
    CHECK(run_region(2, 1e6, 0) == 0);
    no_driver();
    CHECK(run_region(200, 200, 0) >= 195);
    CHECK(run_region(200, 200, 0) == 200);
    CHECK(run_region(200, 1, 0) >= 195);
    CHECK(run_region(1, 1, 0) == 0);
    CHECK(run_region(200, 200, 1) <= 2);
    CHECK(run_region(200, 200, 1) == 0);
}
