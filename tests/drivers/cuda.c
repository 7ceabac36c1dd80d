/* A CUDA driver and an NVRTC for a machine without a GPU. Kernels are compiled for the host, with threads.hpp.
 * It holds its caller to the rules on contexts, addresses and grids, and copies out no sooner than it must. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "faults.h"

enum { UNKNOWN_ERROR = 999, NOT_FOUND = 500, COMPILATION_ERROR = 6, MOST_BUFFERS = 4096, MOST_COPIES = 4096 };

typedef struct copy {
    void *to, *bytes;
    size_t count;
} copy;

typedef struct stream {
    copy copies[MOST_COPIES];
    long queued, done;
} stream;

typedef struct event {
    stream *stream;
    long position;
    unsigned flags;
} event;

typedef struct program {
    char source[32];
    size_t bytes;
    char *code;
} program;

static struct {
    char *start;
    size_t bytes;
} buffers[MOST_BUFFERS];
static int primary_context, retained;
static _Thread_local int pushed;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

#define MAY_FAIL(...)                                                                                                  \
    {                                                                                                                  \
        if (is_faulty(__func__))                                                                                       \
            return UNKNOWN_ERROR;                                                                                      \
        SURE(__VA_ARGS__)                                                                                              \
    }
#define SURE(...)                                                                                                      \
    {                                                                                                                  \
        int status = 0;                                                                                                \
        pthread_mutex_lock(&lock);                                                                                     \
        __VA_ARGS__;                                                                                                   \
        pthread_mutex_unlock(&lock);                                                                                   \
        return status;                                                                                                 \
    }
#define IN_CONTEXT(...) MAY_FAIL(require(pushed == 1, "no context is current"); __VA_ARGS__)
#define RELEASE(...) SURE(require(pushed == 1, "no context is current"); count_objects(-1); __VA_ARGS__)

static void *make(size_t bytes)
{
    count_objects(1);
    return calloc(1, bytes);
}

static int buffer_at(const char *address, size_t bytes)
{
    int i = 0;
    while (i < MOST_BUFFERS && !(address >= buffers[i].start && address + bytes <= buffers[i].start + buffers[i].bytes))
        i++;
    require(i < MOST_BUFFERS, "the range is in no buffer");
    return i;
}

static void advance(stream *queue, long position)
{
    for (; queue->done < position; queue->done++) {
        copy *next = &queue->copies[queue->done % MOST_COPIES];
        memcpy(next->to, next->bytes, next->count);
        free(next->bytes);
    }
}

static void copy_later(stream *queue, void *to, const void *from, size_t count)
{
    advance(queue, queue->queued - MOST_COPIES + 1);
    queue->copies[queue->queued++ % MOST_COPIES] = (copy){to, memcpy(malloc(count), from, count), count};
}

static int attribute(int which)
{
    static const int values[128] = {[2] = 1024, [3] = 1024, [4] = 64, [8] = 49152, [16] = 2, [75] = 9};
    return values[which];
}

static int load(void **module, const char *code)
{
    char path[] = "/tmp/kernlift-module-XXXXXX";
    size_t bytes = *(const size_t *)code;
    int file = mkstemp(path);
    require(write(file, code + sizeof bytes, bytes) == (ssize_t)bytes && (*module = dlopen(path, RTLD_NOW)),
            "a bad image");
    count_objects(1);
    return close(file) | unlink(path);
}

static int find(void **function, void *module, const char *name)
{
    char symbol[512];
    snprintf(symbol, sizeof symbol, "launch_%s", name);
    return (*function = dlsym(module, symbol)) ? 0 : NOT_FOUND;
}

static void launch(void (*function)(const unsigned *, void **), const unsigned *shape, void **arguments)
{
    for (int d = 0; d < 3; d++)
        require(shape[d] && shape[d] <= (d ? 65535 : 0x7FFFFFFF) && shape[3 + d] &&
                    (int)shape[3 + d] <= attribute(2 + d),
                "a bad grid");
    require(shape[3] * shape[4] * shape[5] <= 1024, "the block is too large");
    function(shape, arguments);
}

static int create(program **made, const char *source)
{
    *made = make(sizeof **made);
    FILE *file = fdopen(mkstemp(strcpy((*made)->source, "/tmp/kernlift-source-XXXXXX")), "w");
    char name[256] = "";
    for (const char *line = source; *line; line += *line == '\n') {
        int length = (int)strcspn(line, "\n");
        fprintf(file, "%.*s\n", length, line);
        if (length && sscanf(line, "extern \"C\" __global__ void %255[^(]", name) != 1)
            sscanf(line, "__kernel void %255[^(]", name);
        if (*name && *line == '}')
            fprintf(file, "LAUNCHER(%s)\n", name), *name = 0;
        line += length;
    }
    return fclose(file);
}

/* The image is the length of a shared library, then the library. */
static int compile(program *own, int count, const char *const *options)
{
    enum { most_bytes = 1 << 24 };
    char command[4096];
    int may_fuse = 1;
    require(strcmp(options[0], "--gpu-architecture=sm_90") == 0, "another architecture");
    while (count--)
        may_fuse &= strcmp(options[count], "--fmad=false") != 0;
    snprintf(
        command, sizeof command,
        "f=%s; clang++ -x c++ -O1 -w -shared -fPIC -ffp-contract=%s -include '%s' $f -o $f.so && cat $f.so && rm $f.so",
        own->source, may_fuse ? "fast" : "off", THREADS);
    FILE *output = popen(command, "r");
    own->code = malloc(most_bytes);
    *(size_t *)own->code = fread(own->code + sizeof(size_t), 1, most_bytes - sizeof(size_t), output);
    own->bytes = *(size_t *)own->code + sizeof(size_t);
    return pclose(output) ? COMPILATION_ERROR : 0;
}

/* clang-format off */
int cuInit(unsigned flags) MAY_FAIL(require(!flags, "flags"))
int cuDriverGetVersion(int *version) MAY_FAIL(*version = 12040)
int cuDeviceGetCount(int *count) MAY_FAIL(*count = 1)
int cuDeviceGet(int *device, int index) MAY_FAIL(*device = index)
int cuDeviceGetName(char *name, int bytes, int device) MAY_FAIL(snprintf(name, (size_t)bytes, "Test GPU %d", device))
int cuDeviceGetAttribute(int *value, int which) MAY_FAIL(*value = attribute(which))
int cuDeviceTotalMem_v2(size_t *bytes) MAY_FAIL(*bytes = 1L << 32)
int cuDevicePrimaryCtxRetain(void **context) MAY_FAIL(*context = &primary_context; retained++; count_objects(1))
int cuDevicePrimaryCtxRelease_v2(void) SURE(retained--; count_objects(-1))
int cuCtxPushCurrent_v2(void *context) SURE(require(context == &primary_context && retained, "a bad context"); pushed++)
int cuCtxPopCurrent_v2(void) SURE(pushed--)
int cuCtxGetDevice(int *device) IN_CONTEXT(*device = 0)
int cuCtxSynchronize(void) IN_CONTEXT()
int cuMemAlloc_v2(char **start, size_t bytes) IN_CONTEXT(
    int i = buffer_at(NULL, 0);
    count_objects(1);
    *start = buffers[i].start = memset(aligned_alloc(256, (bytes + 255) / 256 * 256), 0xA5, buffers[i].bytes = bytes))
int cuMemFree_v2(char *start) RELEASE(memset(&buffers[buffer_at(start, 1)], 0, sizeof *buffers); free(start))
int cuMemHostAlloc(void **memory, size_t bytes) IN_CONTEXT(*memory = make(bytes))
int cuMemFreeHost(void *memory) RELEASE(free(memory))
int cuMemcpyHtoDAsync_v2(char *to, void *from, size_t bytes) IN_CONTEXT(buffer_at(to, bytes); memcpy(to, from, bytes))
int cuMemcpyDtoHAsync_v2(void *to, char *from, size_t bytes, stream *queue) IN_CONTEXT(
    buffer_at(from, bytes); copy_later(queue, to, from, bytes))
int cuMemcpyDtoDAsync_v2(char *to, char *from, size_t bytes) IN_CONTEXT(
    buffer_at(to, bytes); buffer_at(from, bytes); memcpy(to, from, bytes))
int cuMemsetD32Async(char *to, int value, size_t words) IN_CONTEXT(
    buffer_at(to, 4 * words); memset(to, value, 4 * words))
int cuStreamCreate(stream **queue) IN_CONTEXT(*queue = make(sizeof **queue))
int cuStreamDestroy_v2(stream *queue) RELEASE(advance(queue, queue->queued); free(queue))
int cuStreamGetCtx(stream *queue, void **context) MAY_FAIL((void)queue; *context = &primary_context)
int cuStreamSynchronize(stream *queue) SURE(
    advance(queue, queue->queued); status = is_faulty(__func__) ? UNKNOWN_ERROR : 0)
int cuEventCreate(event **made, unsigned flags) IN_CONTEXT(*made = make(sizeof **made); (*made)->flags = flags)
int cuEventDestroy_v2(event *own) RELEASE(free(own))
int cuEventRecord(event *own, stream *queue) IN_CONTEXT(own->stream = queue; own->position = queue->queued)
int cuEventSynchronize(event *own) SURE(
    advance(own->stream, own->position); status = is_faulty(__func__) ? UNKNOWN_ERROR : 0)
int cuEventElapsedTime(float *ms, event *start, event *end) IN_CONTEXT(
    require(!start->flags && !end->flags, "the events keep no time"); *ms = 1)
int cuModuleLoadData(void **module, const char *code) IN_CONTEXT(status = load(module, code))
int cuModuleUnload(void *module) RELEASE(dlclose(module))
int cuModuleGetFunction(void **function, void *module, const char *name) IN_CONTEXT(
    status = find(function, module, name))
int cuFuncGetAttribute(int *value, int which) IN_CONTEXT(*value = which ? 0 : 1024)
int cuLaunchKernel(void (*function)(const unsigned *, void **), unsigned x, unsigned y, unsigned z, unsigned width,
                   unsigned height, unsigned depth, unsigned shared, stream *queue, void **arguments) IN_CONTEXT(
    require(queue && shared <= (unsigned)attribute(8), "too much shared memory");
    launch(function, (unsigned[]){x, y, z, width, height, depth}, arguments))

int nvrtcGetNumSupportedArchs(int *count) MAY_FAIL(*count = 3)
int nvrtcGetSupportedArchs(int *known) MAY_FAIL(known[0] = 80; known[1] = 90; known[2] = 100)
int nvrtcCreateProgram(program **made, const char *source) MAY_FAIL(status = create(made, source))
int nvrtcDestroyProgram(program **own) SURE(count_objects(-1); unlink((*own)->source); free((*own)->code); free(*own))
int nvrtcCompileProgram(program *own, int count, const char *const *options) MAY_FAIL(
    status = compile(own, count, options))
int nvrtcGetProgramLogSize(program *own, size_t *bytes) MAY_FAIL(*bytes = strlen(own->source) + 1)
int nvrtcGetProgramLog(program *own, char *log) MAY_FAIL(strcpy(log, own->source))
int nvrtcGetCUBINSize(program *own, size_t *bytes) MAY_FAIL(*bytes = own->bytes)
int nvrtcGetCUBIN(program *own, char *code) MAY_FAIL(memcpy(code, own->code, own->bytes))
int nvrtcGetPTXSize(void) SURE(status = UNKNOWN_ERROR)
int nvrtcGetPTX(void) SURE(status = UNKNOWN_ERROR)
    /* clang-format on */
