/* The part of OpenCL 1.2 that the runtime uses, under names that cannot clash with CL/cl.h. */
#ifndef KERNLIFT_OPENCL_H
#define KERNLIFT_OPENCL_H

#include "../driver.h"

#ifdef __APPLE__
#define KERNLIFT_OPENCL "/System/Library/Frameworks/OpenCL.framework/OpenCL"
#else
#define KERNLIFT_OPENCL "libOpenCL.so.1"
#endif

enum {
    KERNLIFT_CL_PLATFORM_NAME = 0x0902,
    KERNLIFT_CL_TYPE_GPU = 4,
    KERNLIFT_CL_TYPE_ACCELERATOR = 8,
    KERNLIFT_CL_DEVICE_TYPE = 0x1000,
    KERNLIFT_CL_DEVICE_MAX_COMPUTE_UNITS = 0x1002,
    KERNLIFT_CL_DEVICE_MAX_WORK_ITEM_SIZES = 0x1005,
    KERNLIFT_CL_DEVICE_MAX_MEM_ALLOC_SIZE = 0x1010,
    KERNLIFT_CL_DEVICE_SINGLE_FP_CONFIG = 0x101B,
    KERNLIFT_CL_DEVICE_GLOBAL_MEM_SIZE = 0x101F,
    KERNLIFT_CL_DEVICE_LOCAL_MEM_SIZE = 0x1023,
    KERNLIFT_CL_DEVICE_ENDIAN_LITTLE = 0x1026,
    KERNLIFT_CL_DEVICE_AVAILABLE = 0x1027,
    KERNLIFT_CL_DEVICE_COMPILER_AVAILABLE = 0x1028,
    KERNLIFT_CL_DEVICE_NAME = 0x102B,
    KERNLIFT_CL_DRIVER_VERSION = 0x102D,
    KERNLIFT_CL_DEVICE_VERSION = 0x102F,
    KERNLIFT_CL_DEVICE_EXTENSIONS = 0x1030,
    KERNLIFT_CL_DEVICE_PLATFORM = 0x1031,
    KERNLIFT_CL_DEVICE_DOUBLE_FP_CONFIG = 0x1032,
    KERNLIFT_CL_DEVICE_HOST_UNIFIED_MEMORY = 0x1035,
    KERNLIFT_CL_FP_AS_IN_C = 1 | 2 | 4, /* denormals, infinities and NaN, rounding to nearest */
    KERNLIFT_CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT = 128,
    KERNLIFT_CL_CONTEXT_PLATFORM = 0x1084,
    KERNLIFT_CL_QUEUE_CONTEXT = 0x1090,
    KERNLIFT_CL_QUEUE_DEVICE = 0x1091,
    KERNLIFT_CL_QUEUE_PROPERTIES = 0x1093,
    KERNLIFT_CL_QUEUE_OUT_OF_ORDER = 1,
    KERNLIFT_CL_QUEUE_PROFILING_ENABLE = 2,
    KERNLIFT_CL_MEM_READ_WRITE = 1,
    KERNLIFT_CL_MEM_USE_HOST_PTR = 8,
    KERNLIFT_CL_MEM_ALLOC_HOST_PTR = 16,
    KERNLIFT_CL_MAP_READ_WRITE = 3,
    KERNLIFT_CL_PROGRAM_DEVICES = 0x1163,
    KERNLIFT_CL_PROGRAM_BINARY_SIZES = 0x1165,
    KERNLIFT_CL_PROGRAM_BINARIES = 0x1166,
    KERNLIFT_CL_PROGRAM_BUILD_LOG = 0x1183,
    KERNLIFT_CL_KERNEL_WORK_GROUP_SIZE = 0x11B0,
    KERNLIFT_CL_KERNEL_LOCAL_MEM_SIZE = 0x11B2,
    KERNLIFT_CL_PROFILING_COMMAND_START = 0x1282,
    KERNLIFT_CL_PROFILING_COMMAND_END = 0x1283
};

/* The parameters that end each query, and each command. */
#define KERNLIFT_QUERY unsigned, kernlift_size_t, void *, kernlift_size_t *
#define KERNLIFT_EVENTS unsigned, const kernlift_handle *, kernlift_handle *

#define KERNLIFT_OPENCL_FUNCTIONS(X)                                                                                   \
    X(int, GetPlatformIDs, (unsigned, kernlift_handle *, unsigned *))                                                  \
    X(int, GetPlatformInfo, (kernlift_handle, KERNLIFT_QUERY))                                                         \
    X(int, GetDeviceIDs, (kernlift_handle, unsigned long, unsigned, kernlift_handle *, unsigned *))                    \
    X(int, GetDeviceInfo, (kernlift_handle, KERNLIFT_QUERY))                                                           \
    X(kernlift_handle, CreateContext, (const long *, unsigned, const kernlift_handle *, void *, void *, int *))        \
    X(int, RetainContext, (kernlift_handle))                                                                           \
    X(int, ReleaseContext, (kernlift_handle))                                                                          \
    X(kernlift_handle, CreateCommandQueue, (kernlift_handle, kernlift_handle, unsigned long, int *))                   \
    X(int, GetCommandQueueInfo, (kernlift_handle, KERNLIFT_QUERY))                                                     \
    X(int, RetainCommandQueue, (kernlift_handle))                                                                      \
    X(int, ReleaseCommandQueue, (kernlift_handle))                                                                     \
    X(kernlift_handle, CreateBuffer, (kernlift_handle, unsigned long, kernlift_size_t, void *, int *))                 \
    X(int, ReleaseMemObject, (kernlift_handle))                                                                        \
    X(kernlift_handle, CreateProgramWithSource,                                                                        \
      (kernlift_handle, unsigned, const char **, const kernlift_size_t *, int *))                                      \
    X(kernlift_handle, CreateProgramWithBinary,                                                                        \
      (kernlift_handle, unsigned, const kernlift_handle *, const kernlift_size_t *, const char **, int *, int *))      \
    X(int, BuildProgram, (kernlift_handle, unsigned, const kernlift_handle *, const char *, void *, void *))           \
    X(int, GetProgramInfo, (kernlift_handle, KERNLIFT_QUERY))                                                          \
    X(int, GetProgramBuildInfo, (kernlift_handle, kernlift_handle, KERNLIFT_QUERY))                                    \
    X(int, ReleaseProgram, (kernlift_handle))                                                                          \
    X(kernlift_handle, CreateKernel, (kernlift_handle, const char *, int *))                                           \
    X(int, GetKernelWorkGroupInfo, (kernlift_handle, kernlift_handle, KERNLIFT_QUERY))                                 \
    X(int, SetKernelArg, (kernlift_handle, unsigned, kernlift_size_t, const void *))                                   \
    X(int, ReleaseKernel, (kernlift_handle))                                                                           \
    X(int, EnqueueNDRangeKernel,                                                                                       \
      (kernlift_handle, kernlift_handle, unsigned, const kernlift_size_t *, const kernlift_size_t *,                   \
       const kernlift_size_t *, KERNLIFT_EVENTS))                                                                      \
    X(int, EnqueueReadBuffer,                                                                                          \
      (kernlift_handle, kernlift_handle, unsigned, kernlift_size_t, kernlift_size_t, void *, KERNLIFT_EVENTS))         \
    X(int, EnqueueWriteBuffer,                                                                                         \
      (kernlift_handle, kernlift_handle, unsigned, kernlift_size_t, kernlift_size_t, const void *, KERNLIFT_EVENTS))   \
    X(int, EnqueueCopyBuffer,                                                                                          \
      (kernlift_handle, kernlift_handle, kernlift_handle, kernlift_size_t, kernlift_size_t, kernlift_size_t,           \
       KERNLIFT_EVENTS))                                                                                               \
    X(int, EnqueueFillBuffer,                                                                                          \
      (kernlift_handle, kernlift_handle, const void *, kernlift_size_t, kernlift_size_t, kernlift_size_t,              \
       KERNLIFT_EVENTS))                                                                                               \
    X(void *, EnqueueMapBuffer,                                                                                        \
      (kernlift_handle, kernlift_handle, unsigned, unsigned long, kernlift_size_t, kernlift_size_t, KERNLIFT_EVENTS,   \
       int *))                                                                                                         \
    X(int, EnqueueUnmapMemObject, (kernlift_handle, kernlift_handle, void *, KERNLIFT_EVENTS))                         \
    X(int, WaitForEvents, (unsigned, const kernlift_handle *))                                                         \
    X(int, GetEventProfilingInfo, (kernlift_handle, KERNLIFT_QUERY))                                                   \
    X(int, RetainEvent, (kernlift_handle))                                                                             \
    X(int, ReleaseEvent, (kernlift_handle))                                                                            \
    X(int, Flush, (kernlift_handle))                                                                                   \
    X(int, Finish, (kernlift_handle))

typedef struct kernlift_opencl {
    KERNLIFT_OPENCL_FUNCTIONS(KERNLIFT_FUNCTION_MEMBER)
    kernlift_handle device, context;
    /* clFinish need not report a command that has failed; only its event must. So an unfamiliar driver's first queue
     * keeps an event for each command. */
    kernlift_handle watched_queue;
    KERNLIFT_LIST(kernlift_handle) watched;
} kernlift_opencl;

extern KERNLIFT_SHARED kernlift_opencl kernlift_cl;

#endif
