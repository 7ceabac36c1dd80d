// CUB's kernel times for the rows of bench/cases that it offers, as `name milliseconds`. Argument: elements.
#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include <cub/cub.cuh>

static void check(cudaError_t status)
{
    if (status != cudaSuccess) {
        fprintf(stderr, "cub: %s\n", cudaGetErrorString(status));
        exit(1);
    }
}

template <typename T> static T *allocate(size_t count)
{
    T *block;
    check(cudaMalloc(&block, count * sizeof(T)));
    return block;
}

__global__ void fill(int n, unsigned *bits, int *ints, float *floats)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n)
        return;
    unsigned noise = (i ^ 0x9e3779b9u) * 0x85ebca6bu;
    noise = (noise ^ noise >> 15) * 0xc2b2ae35u;
    bits[i] = noise >> 24;
    floats[i] = ints[i] = (int)(noise % 9) - 4;
}

// As with all of CUB, `run` without scratch memory only says how much it needs.
template <typename Run> static void measure(const char *name, Run run)
{
    size_t bytes = 0;
    check(run(nullptr, bytes));
    char *scratch = allocate<char>(bytes + 1);
    cudaEvent_t start, end;
    check(cudaEventCreate(&start));
    check(cudaEventCreate(&end));
    float ms[11];
    for (float &elapsed : ms) {
        check(cudaEventRecord(start));
        check(run(scratch, bytes));
        check(cudaEventRecord(end));
        check(cudaEventSynchronize(end));
        check(cudaEventElapsedTime(&elapsed, start, end));
    }
    std::sort(ms, ms + 11);
    printf("%s %.6f\n", name, ms[5]);
    check(cudaFree(scratch));
}

int main(int argc, char **argv)
{
    int n = argc > 1 ? atoi(argv[1]) : 1 << 27;
    unsigned *keys = allocate<unsigned>(n), *bins = allocate<unsigned>(256);
    int *ints = allocate<int>(n), *prefixes = allocate<int>(n);
    float *floats = allocate<float>(n), *total = allocate<float>(1);
    fill<<<(n + 255) / 256, 256>>>(n, keys, ints, floats);
    check(cudaGetLastError());

    measure("sum", [&](void *scratch, size_t &bytes) { return cub::DeviceReduce::Sum(scratch, bytes, floats, total, n); });
    measure("histogram", [&](void *scratch, size_t &bytes) {
        return cub::DeviceHistogram::HistogramEven(scratch, bytes, keys, bins, 257, 0u, 256u, n);
    });
    measure("scan", [&](void *scratch, size_t &bytes) {
        return cub::DeviceScan::InclusiveSum(scratch, bytes, ints, prefixes, n);
    });
    return 0;
}
