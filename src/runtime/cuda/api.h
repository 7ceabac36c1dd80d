/* The parts of the CUDA driver API and of NVRTC that the runtime uses, under names that cannot clash with cuda.h. */
#ifndef KERNLIFT_CUDA_H
#define KERNLIFT_CUDA_H

#include "../driver.h"

enum {
    KERNLIFT_CU_OUT_OF_MEMORY = 2,
    KERNLIFT_CU_NO_DEVICE = 100,
    KERNLIFT_CU_INVALID_CONTEXT = 201,
    KERNLIFT_CU_JIT_COMPILER_NOT_FOUND = 221,
    KERNLIFT_CU_INVALID_SOURCE = 300,
    KERNLIFT_CU_LAUNCH_OUT_OF_RESOURCES = 701,
    KERNLIFT_CU_NOT_SUPPORTED = 801,
    KERNLIFT_CU_DEVICE_MAX_BLOCK_DIM_X = 2, /* Y and Z follow */
    KERNLIFT_CU_DEVICE_MAX_SHARED_MEMORY_PER_BLOCK = 8,
    KERNLIFT_CU_DEVICE_MULTIPROCESSOR_COUNT = 16,
    KERNLIFT_CU_DEVICE_INTEGRATED = 18,
    KERNLIFT_CU_DEVICE_COMPUTE_MODE = 20,
    KERNLIFT_CU_DEVICE_COMPUTE_CAPABILITY_MAJOR = 75,
    KERNLIFT_CU_DEVICE_COMPUTE_CAPABILITY_MINOR = 76,
    KERNLIFT_CU_COMPUTE_MODE_PROHIBITED = 2,
    KERNLIFT_CU_FUNC_MAX_THREADS_PER_BLOCK = 0,
    KERNLIFT_CU_FUNC_SHARED_SIZE_BYTES = 1,
    KERNLIFT_CU_STREAM_NON_BLOCKING = 1,
    KERNLIFT_CU_STREAM_PER_THREAD = 2,
    KERNLIFT_CU_EVENT_DISABLE_TIMING = 2
};

#define KERNLIFT_CUDA_FUNCTIONS(X)                                                                                     \
    X(int, Init, (unsigned))                                                                                           \
    X(int, DriverGetVersion, (int *))                                                                                  \
    X(int, DeviceGetCount, (int *))                                                                                    \
    X(int, DeviceGet, (int *, int))                                                                                    \
    X(int, DeviceGetName, (char *, int, int))                                                                          \
    X(int, DeviceGetAttribute, (int *, int, int))                                                                      \
    X(int, DeviceTotalMem_v2, (kernlift_size_t *, int))                                                                \
    X(int, DevicePrimaryCtxRetain, (kernlift_handle *, int))                                                           \
    X(int, DevicePrimaryCtxRelease_v2, (int))                                                                          \
    X(int, CtxPushCurrent_v2, (kernlift_handle))                                                                       \
    X(int, CtxPopCurrent_v2, (kernlift_handle *))                                                                      \
    X(int, CtxGetDevice, (int *))                                                                                      \
    X(int, CtxSynchronize, (void))                                                                                     \
    X(int, MemAlloc_v2, (kernlift_size_t *, kernlift_size_t))                                                          \
    X(int, MemFree_v2, (kernlift_size_t))                                                                              \
    X(int, MemHostAlloc, (void **, kernlift_size_t, unsigned))                                                         \
    X(int, MemFreeHost, (void *))                                                                                      \
    X(int, MemcpyHtoDAsync_v2, (kernlift_size_t, const void *, kernlift_size_t, kernlift_handle))                      \
    X(int, MemcpyDtoHAsync_v2, (void *, kernlift_size_t, kernlift_size_t, kernlift_handle))                            \
    X(int, MemcpyDtoDAsync_v2, (kernlift_size_t, kernlift_size_t, kernlift_size_t, kernlift_handle))                   \
    X(int, MemsetD32Async, (kernlift_size_t, unsigned, kernlift_size_t, kernlift_handle))                              \
    X(int, StreamCreate, (kernlift_handle *, unsigned))                                                                \
    X(int, StreamDestroy_v2, (kernlift_handle))                                                                        \
    X(int, StreamGetCtx, (kernlift_handle, kernlift_handle *))                                                         \
    X(int, StreamSynchronize, (kernlift_handle))                                                                       \
    X(int, EventCreate, (kernlift_handle *, unsigned))                                                                 \
    X(int, EventDestroy_v2, (kernlift_handle))                                                                         \
    X(int, EventRecord, (kernlift_handle, kernlift_handle))                                                            \
    X(int, EventSynchronize, (kernlift_handle))                                                                        \
    X(int, EventElapsedTime, (float *, kernlift_handle, kernlift_handle))                                              \
    X(int, ModuleLoadData, (kernlift_handle *, const void *))                                                          \
    X(int, ModuleUnload, (kernlift_handle))                                                                            \
    X(int, ModuleGetFunction, (kernlift_handle *, kernlift_handle, const char *))                                      \
    X(int, FuncGetAttribute, (int *, int, kernlift_handle))                                                            \
    X(int, LaunchKernel, (kernlift_handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,       \
       kernlift_handle, void **, void **))

#define KERNLIFT_NVRTC_FUNCTIONS(X)                                                                                    \
    X(int, GetNumSupportedArchs, (int *))                                                                              \
    X(int, GetSupportedArchs, (int *))                                                                                 \
    X(int, CreateProgram, (kernlift_handle *, const char *, const char *, int, const char *const *,                    \
       const char *const *))                                                                                           \
    X(int, DestroyProgram, (kernlift_handle *))                                                                        \
    X(int, CompileProgram, (kernlift_handle, int, const char *const *))                                                \
    X(int, GetProgramLogSize, (kernlift_handle, kernlift_size_t *))                                                    \
    X(int, GetProgramLog, (kernlift_handle, char *))                                                                   \
    X(int, GetCUBINSize, (kernlift_handle, kernlift_size_t *))                                                         \
    X(int, GetCUBIN, (kernlift_handle, char *))                                                                        \
    X(int, GetPTXSize, (kernlift_handle, kernlift_size_t *))                                                           \
    X(int, GetPTX, (kernlift_handle, char *))

typedef struct kernlift_cuda {
    KERNLIFT_CUDA_FUNCTIONS(KERNLIFT_FUNCTION_MEMBER)
    kernlift_handle context;
    kernlift_handle users_stream; /* it and its context stay the user's */
    int device, version;
    int architecture; /* 90 for compute capability 9.0 */
} kernlift_cuda;

typedef struct kernlift_nvrtc {
    KERNLIFT_NVRTC_FUNCTIONS(KERNLIFT_FUNCTION_MEMBER)
} kernlift_nvrtc;

extern KERNLIFT_SHARED kernlift_cuda kernlift_cu;

/* Each thread has a current context, and the program may use another on the same thread. */
#define KERNLIFT_IN_CONTEXT(call)                                                                                      \
    (kernlift_cu.CtxPushCurrent_v2(kernlift_cu.context) ? KERNLIFT_CU_INVALID_CONTEXT : kernlift_cu_leave(call))
KERNLIFT_INTERNAL int kernlift_cu_leave(int status);

/* A new event after all that the stream holds. The context is current. */
KERNLIFT_INTERNAL int kernlift_cu_record(kernlift_handle stream, unsigned flags, kernlift_handle *event);

#endif
