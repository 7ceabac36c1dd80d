/* Preloaded before the real OpenCL library, this fails calls, counts objects, and makes the device a lesser one.
 * DEVICE_0x1010=4096 replaces the answer to that query of a device or kernel, and the driver then holds calls to it.
 * STRANGER gives the platform that name, and holds the runtime to what OpenCL 1.2 promises. With LOST_KERNELS, no
 * kernel runs, and only its event says so. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>
#include <string.h>

#include "faults.h"

static void *real(const char *name) { return dlsym(dlopen("libOpenCL.so.1", RTLD_NOW), name); }
#define REAL(name) (__extension__(__typeof__(&name)) real(#name))

static size_t limit(unsigned query)
{
    char name[32];
    snprintf(name, sizeof name, "DEVICE_0x%04X", query);
    return getenv(name) ? strtoul(getenv(name), NULL, 0) : (size_t)-1;
}

static void lessen(unsigned query, size_t bytes, void *value)
{
    size_t answer = limit(query);
    if (value && answer != (size_t)-1)
        memcpy(value, &answer, bytes < sizeof answer ? bytes : sizeof answer);
}

/* Arguments are all integers and pointers, so ten words forward any call. `status` is the place of a maker's. */
typedef long (*function)(long, long, long, long, long, long, long, long, long, long);
#define WORDS long a, long b, long c, long d, long e, long f, long g, long h, long i, long j
#define FORWARD(name) (__extension__(function) real(#name))(a, b, c, d, e, f, g, h, i, j)
#define DEFINE(name)                                                                                                   \
    long test_##name(WORDS) __asm__(#name);                                                                            \
    long test_##name(WORDS)
#define COMMAND(name, made)                                                                                            \
    DEFINE(name)                                                                                                       \
    {                                                                                                                  \
        int status = is_faulty(#name) ? CL_OUT_OF_RESOURCES : (int)FORWARD(name);                                      \
        count_objects(!status && (made));                                                                              \
        return status;                                                                                                 \
    }
#define MAKER(name, status, rule)                                                                                      \
    DEFINE(name)                                                                                                       \
    {                                                                                                                  \
        require(rule, #name ": " #rule);                                                                               \
        if (is_faulty(#name))                                                                                          \
            return *(int *)(status) = CL_OUT_OF_HOST_MEMORY, 0;                                                        \
        long made = FORWARD(name);                                                                                     \
        count_objects(made != 0);                                                                                      \
        return made;                                                                                                   \
    }
#define RELEASE(name)                                                                                                  \
    DEFINE(name)                                                                                                       \
    {                                                                                                                  \
        count_objects(-1);                                                                                             \
        require((int)FORWARD(name) == CL_SUCCESS, #name);                                                              \
        return CL_SUCCESS;                                                                                             \
    }
/* A wait reports a command's failure only when nothing runs any more. */
#define WAIT(name)                                                                                                     \
    DEFINE(name)                                                                                                       \
    {                                                                                                                  \
        int status = (int)FORWARD(name);                                                                               \
        return is_faulty(#name) ? CL_OUT_OF_RESOURCES : status;                                                        \
    }

static _Atomic int queues;

COMMAND(clGetPlatformIDs, 0)
COMMAND(clGetDeviceIDs, 0)
COMMAND(clGetCommandQueueInfo, 0)
COMMAND(clRetainContext, 1)
COMMAND(clRetainCommandQueue, 1)
COMMAND(clRetainEvent, 1)
COMMAND(clBuildProgram, 0)
COMMAND(clGetProgramInfo, 0)
COMMAND(clGetProgramBuildInfo, 0)
COMMAND(clSetKernelArg, 0)
COMMAND(clEnqueueReadBuffer, i)
COMMAND(clEnqueueWriteBuffer, i)
COMMAND(clEnqueueCopyBuffer, i)
COMMAND(clEnqueueFillBuffer, i)
COMMAND(clGetEventProfilingInfo, 0)
COMMAND(clFlush, 0)
WAIT(clWaitForEvents)
WAIT(clFinish)
MAKER(clCreateContext, f, 1)
/* The first queue has the kernels, and the second all copying threads. */
MAKER(clCreateCommandQueue, d, !getenv("STRANGER") || ++queues <= 2 || getenv("FAULT"))
MAKER(clCreateBuffer, e, c > 0 && (size_t)c <= limit(CL_DEVICE_MAX_MEM_ALLOC_SIZE) && !(d && getenv("STRANGER")))
MAKER(clCreateProgramWithSource, e, 1)
MAKER(clCreateProgramWithBinary, g, 1)
MAKER(clCreateKernel, c, 1)
MAKER(clEnqueueMapBuffer, j, 1)
RELEASE(clEnqueueUnmapMemObject)
RELEASE(clReleaseContext)
RELEASE(clReleaseCommandQueue)
RELEASE(clReleaseMemObject)
RELEASE(clReleaseProgram)
RELEASE(clReleaseKernel)
RELEASE(clReleaseEvent)

cl_int clGetPlatformInfo(cl_platform_id platform, cl_platform_info query, size_t bytes, void *value, size_t *size)
{
    int status =
        is_faulty(__func__) ? CL_OUT_OF_RESOURCES : REAL(clGetPlatformInfo)(platform, query, bytes, value, size);
    if (!status && value && query == CL_PLATFORM_NAME && getenv("STRANGER"))
        snprintf(value, bytes, "%s", getenv("STRANGER"));
    return status;
}

static int lose_command(cl_command_queue queue, cl_event *event)
{
    cl_context context;
    if (!event)
        return CL_SUCCESS;
    REAL(clGetCommandQueueInfo)(queue, CL_QUEUE_CONTEXT, sizeof context, &context, NULL);
    *event = REAL(clCreateUserEvent)(context, NULL);
    return REAL(clSetUserEventStatus)(*event, CL_OUT_OF_RESOURCES);
}

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info query, size_t bytes, void *value, size_t *size)
{
    int status = is_faulty(__func__) ? CL_OUT_OF_RESOURCES : REAL(clGetDeviceInfo)(device, query, bytes, value, size);
    lessen(query, bytes, status ? NULL : value);
    return status;
}

cl_int clGetKernelWorkGroupInfo(cl_kernel kernel, cl_device_id device, cl_kernel_work_group_info query, size_t bytes,
                                void *value, size_t *size)
{
    int status = is_faulty(__func__) ? CL_OUT_OF_RESOURCES
                                     : REAL(clGetKernelWorkGroupInfo)(kernel, device, query, bytes, value, size);
    lessen(query, bytes, status ? NULL : value);
    return status;
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions, const size_t *first,
                              const size_t *items, const size_t *group, cl_uint waits, const cl_event *wait,
                              cl_event *event)
{
    size_t size = 1;
    cl_ulong local_bytes = 0;
    for (cl_uint d = 0; d < dimensions; d++)
        size *= group[d];
    require(size <= limit(CL_KERNEL_WORK_GROUP_SIZE), "the group is too large");
    require(group[0] <= limit(CL_DEVICE_MAX_WORK_ITEM_SIZES), "the group is too wide");
    REAL(clGetKernelWorkGroupInfo)(kernel, NULL, CL_KERNEL_LOCAL_MEM_SIZE, sizeof local_bytes, &local_bytes, NULL);
    if (is_faulty(__func__) || local_bytes > limit(CL_DEVICE_LOCAL_MEM_SIZE))
        return CL_OUT_OF_RESOURCES;
    int status = getenv("LOST_KERNELS")
                     ? lose_command(queue, event)
                     : REAL(clEnqueueNDRangeKernel)(queue, kernel, dimensions, first, items, group, waits, wait, event);
    count_objects(!status && event);
    return status;
}
