// CUDA C++ on the host. A block's threads are coroutines, which take turns from one barrier to the next.
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#define __CUDACC__ 1
#define __INFINITY__ INFINITY
#define __NAN__ NAN
#define __global__
#define __device__
#define __shared__ thread_local
#define __align__(bytes) __attribute__((aligned(bytes)))

struct dim3 {
    unsigned x, y, z;
};
struct long3 {
    long x, y, z;
};
struct long4 {
    long x, y, z, w;
};
static dim3 threadIdx, blockIdx, blockDim, gridDim;
namespace kernlift
{
alignas(16) thread_local char kernlift_shared[49152];
}

namespace emulation
{
static ucontext_t scheduler, threads[1024];
static char stacks[1024][1 << 17];
static bool has_ended[1024], has_waited, is_plain;
static unsigned current;
static void (*body)(void **);
static void **arguments;

static void run_thread() { body(arguments), has_ended[current] = true; }

static void start_thread()
{
    getcontext(&threads[current]);
    threads[current].uc_stack = {stacks[current], 0, sizeof *stacks};
    threads[current].uc_link = &scheduler;
    makecontext(&threads[current], run_thread, 0);
    has_ended[current] = false;
}

static void run_block()
{
    unsigned count = blockDim.x * blockDim.y * blockDim.z;
    for (bool is_first = true; is_first || has_waited; is_first = false) {
        has_waited = false;
        for (current = 0; current < count; current++) {
            threadIdx = {current % blockDim.x, current / blockDim.x % blockDim.y, current / blockDim.x / blockDim.y};
            // If the first thread meets no barrier, none may, and plain calls are much faster.
            is_plain = is_first && current > 0 && has_ended[0];
            if (is_plain) {
                body(arguments);
                continue;
            }
            if (is_first)
                start_thread();
            if (has_ended[current])
                abort(); // The others wait at a barrier that this thread has not reached.
            swapcontext(&scheduler, &threads[current]);
        }
    }
}

static void launch(const unsigned *shape, void **given, void (*kernel)(void **))
{
    gridDim = {shape[0], shape[1], shape[2]}, blockDim = {shape[3], shape[4], shape[5]};
    body = kernel, arguments = given;
    for (blockIdx.z = 0; blockIdx.z < gridDim.z; blockIdx.z++)
        for (blockIdx.y = 0; blockIdx.y < gridDim.y; blockIdx.y++)
            for (blockIdx.x = 0; blockIdx.x < gridDim.x; blockIdx.x++)
                run_block();
}

// Braces are evaluated from left to right.
template <class... Types> static void unpack(void (*kernel)(Types...), void **next)
{
    struct Call {
        Call(void (*function)(Types...), Types... values) { function(values...); }
    };
    Call{kernel, *(Types *)*next++...};
}
} // namespace emulation

#define LAUNCHER(name)                                                                                                 \
    extern "C" void launch_##name(const unsigned *shape, void **given)                                                 \
    {                                                                                                                  \
        ::emulation::launch(shape, given, [](void **next) { ::emulation::unpack(name, next); });                       \
    }

static void __syncthreads()
{
    if (emulation::is_plain)
        abort();
    emulation::has_waited = true;
    swapcontext(&emulation::threads[emulation::current], &emulation::scheduler);
}

template <class T> static T min(T a, T b) { return a < b ? a : b; }
template <class T> static T max(T a, T b) { return a > b ? a : b; }
static int min(int a, int b) { return min<int>(a, b); }
static int max(int a, int b) { return max<int>(a, b); }

#define ATOMIC(name, result)                                                                                           \
    template <class T, class U> static T name(T *cell, U given)                                                        \
    {                                                                                                                  \
        T old = *cell, value = (T)given;                                                                               \
        return *cell = result, old;                                                                                    \
    }
ATOMIC(atomicAdd, old + value)
ATOMIC(atomicExch, value)
ATOMIC(atomicMin, min(old, value))
ATOMIC(atomicMax, max(old, value))
ATOMIC(atomicAnd, old &value)
ATOMIC(atomicOr, old | value)
ATOMIC(atomicXor, old ^ value)

template <class T, class U> static T atomicCAS(T *cell, U seen, U value)
{
    return atomicExch(cell, *cell == (T)seen ? (T)value : *cell);
}

static long4 make_long4(long x, long y, long z, long w) { return {x, y, z, w}; }
static float __int_as_float(int bits) { return __builtin_bit_cast(float, bits); }
static int __float_as_int(float value) { return __builtin_bit_cast(int, value); }
static int __popc(unsigned value) { return __builtin_popcount(value); }
static int __popcll(unsigned long value) { return __builtin_popcountl(value); }
static int __clz(unsigned value) { return value ? __builtin_clz(value) : 32; }
static int __clzll(unsigned long value) { return value ? __builtin_clzl(value) : 64; }
static unsigned __brev(unsigned value) { return __builtin_bitreverse32(value); }
static unsigned long __brevll(unsigned long value) { return __builtin_bitreverse64(value); }
