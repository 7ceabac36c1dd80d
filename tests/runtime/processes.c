/* Threads, forks, decisions and failures. */
#include <fenv.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "opencl/api.h"
#include "scenarios.h"

enum { THREADS = 4, CALLS = 20, ROWS = 64, COLUMNS = 64 };

static void *bump_own_columns(void *block)
{
    int own[ROWS] = {0};
    for (int k = 0; k < CALLS; k++) {
        ON_DEVICE(offload_bump(call, ROWS, COLUMNS / THREADS, COLUMNS, block));
        ON_HOST(offload_axpy(call, ROWS - 1, 1, own, own + 1, 1));
    }
    return 0;
}

static void run_threads(void *(*work)(void *), int *m)
{
    pthread_t thread[THREADS];
    for (int i = 0; i < THREADS; i++)
        CHECK(!pthread_create(&thread[i], 0, work, m ? m + i * (COLUMNS / THREADS) : 0));
    for (int i = 0; i < THREADS; i++)
        pthread_join(thread[i], 0);
}

void threads(void)
{
    static int m[ROWS * COLUMNS];
    run_threads(bump_own_columns, m);
    for (int i = 0; i < ROWS * COLUMNS; i++)
        CHECK(m[i] == CALLS);
}

static void *scale_own_array(void *unused)
{
    enum { N = 40000 };
    int *x = counting(N);
    for (int k = 0; k < 4; k++) {
        if (k == 2)
            kernlift_enter("own");
        ON_DEVICE(offload_axpy(call, N, 1, x, x, 1));
        ON_HOST(offload_axpy(call, N - 1, 1, x, x + 1, 1));
    }
    kernlift_leave();
    CHECK(x[N - 1] == 16 * (N - 1));
    free(x);
    return unused;
}

/* No window holds another thread's data, so any race is the runtime's. */
void own_arrays(void) { run_threads(scale_own_array, 0); }

void no_driver(void) { CHECK(!kernlift_cl.Finish); }

void forked(void)
{
    int m[8] = {0}, status;
    ON_DEVICE(offload_bump(call, 1, 8, 0, m));
    pid_t child = fork();
    if (child == 0) {
        ON_HOST(offload_bump(call, 1, 8, 0, m));
        _exit(m[0] == 1 ? 0 : 1);
    }
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    ON_DEVICE(offload_bump(call, 1, 8, 0, m));
    CHECK(m[7] == 2);
}

void rounding(void)
{
    const int modes[] = {FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};
    int m[8] = {0};
    for (int i = 0; i < 3; i++) {
        fesetround(modes[i]);
        ON_HOST(offload_bump(call, 1, 8, 0, m));
    }
    fesetround(FE_TONEAREST);
    ON_DEVICE(offload_bump(call, 1, 8, 0, m));
}

/* Three calls that are well worth a device, in an environment that denies them one. */
void fallback(void)
{
    int x[64] = {1}, y[64] = {0};
    for (int i = 0; i < 3; i++)
        ON_HOST(offload_axpy(call, 64, 1, x, y, 1e10));
    CHECK(y[0] == 0);
}

static long offload_trifles(kernlift_call *call, const int *x, int *y)
{
    long nests = 0;
    while (nests < 1000000 && offload_axpy(call, 8, 1, x, y, 1))
        nests++;
    return nests;
}

/* Under `auto`, with sizes that make the device 16 times as fast as the host and its start cost a second. */
void estimates(void)
{
    enum { N = 4096 };
    static int x[N], y[N];
    long rehearsed = 0;
    ON_HOST(offload_axpy(call, N, 1, x, y, 1));
    ON_HOST(rehearsed = offload_trifles(call, x, y));
    CHECK(rehearsed < 10000);
    ON_HOST(rehearsed = offload_trifles(call, x, y));
    CHECK(rehearsed < 100);
    for (int i = 0; i < 3; i++)
        ON_HOST(offload_axpy(call, N, 1, x, y, 0.9e9 / N));
    no_driver();
    ON_DEVICE(offload_axpy(call, N, 1, x, y, 0.9e9 / N));
    ON_DEVICE(offload_axpy(call, N, 1, x, y, 0.9e7 / N));
    ON_HOST(offload_axpy(call, N, 1, x, y, 30));
    ON_HOST(offload_axpy(call, 1, 1, x, y, 1e9));
}

static kernlift_opencl driver;
static long calls_until_fault;

static int is_faulty(void) { return __atomic_sub_fetch(&calls_until_fault, 1, __ATOMIC_RELAXED) == 0; }

typedef kernlift_handle handle;
#define EVENTS unsigned count, const handle *waits, handle *event

static handle create_buffer(handle context, unsigned long flags, size_t bytes, void *host, int *status)
{
    return is_faulty() ? (*status = -4, NULL) : driver.CreateBuffer(context, flags, bytes, host, status);
}

static int set_argument(handle kernel, unsigned index, size_t bytes, const void *value)
{
    return is_faulty() ? -5 : driver.SetKernelArg(kernel, index, bytes, value);
}

static int launch(handle queue, handle kernel, unsigned n, const size_t *at, const size_t *all, const size_t *group,
                  EVENTS)
{
    return is_faulty() ? -5 : driver.EnqueueNDRangeKernel(queue, kernel, n, at, all, group, count, waits, event);
}

static int read_buffer(handle queue, handle buffer, unsigned blocks, size_t at, size_t bytes, void *host, EVENTS)
{
    return is_faulty() ? -5 : driver.EnqueueReadBuffer(queue, buffer, blocks, at, bytes, host, count, waits, event);
}

static int write_buffer(handle queue, handle buffer, unsigned blocks, size_t at, size_t bytes, const void *host, EVENTS)
{
    return is_faulty() ? -5 : driver.EnqueueWriteBuffer(queue, buffer, blocks, at, bytes, host, count, waits, event);
}

static int copy_buffer(handle queue, handle from, handle to, size_t from_at, size_t to_at, size_t bytes, EVENTS)
{
    return is_faulty() ? -5 : driver.EnqueueCopyBuffer(queue, from, to, from_at, to_at, bytes, count, waits, event);
}

static int finish(handle queue) { return driver.Finish(queue) | (is_faulty() ? -5 : 0); }

/* Fails the driver call that FAULT counts to, and then each later one in turn, until the runtime stops the program or
 * none is left. It prints each number first. A call's results are all there or not at all. With REGION, the
 * device has the only copy of the inputs. */
void faults(void)
{
    enum { N = 64 };
    kernlift_opencl *cl = &kernlift_cl;
    int index[N], in[N], out[N] = {0}, on_device, in_region = getenv("REGION") != 0;
    ON_DEVICE(offload_bump(call, 1, N, 0, out));
    driver = *cl;
    cl->CreateBuffer = create_buffer, cl->SetKernelArg = set_argument, cl->EnqueueNDRangeKernel = launch;
    cl->EnqueueReadBuffer = read_buffer, cl->EnqueueWriteBuffer = write_buffer, cl->EnqueueCopyBuffer = copy_buffer;
    cl->Finish = finish;
    for (long fault = atol(getenv("FAULT")); calls_until_fault <= 0; fault++) {
        for (int i = 0; i < N; i++)
            index[i] = N - 1 - i, in[i] = i - in_region, out[i] = -5 - in_region;
        if (in_region) {
            kernlift_enter("faults");
            ON_DEVICE((void)(offload_bump(call, 1, N, 0, in) && offload_bump(call, 1, N, 0, out)));
        }
        printf("%ld\n", calls_until_fault = fault);
        kernlift_shrink_pool(0);
        CALL(on_device, &mark, (void)(offload_scatter(call, N, index, in, out) && offload_bump(call, 8, 4, 8, in)));
        CHECK(on_device == (calls_until_fault > 0));
        kernlift_leave();
        for (int i = 0; i < N; i++)
            CHECK(out[i] == (on_device ? i / 2 : -5) && in[i] == i + (on_device && i % 8 < 4));
        CHECK(kernlift_the_device.held_bytes - kernlift_the_device.pooled_bytes ==
              kernlift_the_device.placeholder.bytes);
    }
}
