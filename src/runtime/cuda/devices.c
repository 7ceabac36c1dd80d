/* CUDA's library, devices and context. */
#include "api.h"

KERNLIFT_SHARED kernlift_cuda kernlift_cu = {0};

KERNLIFT_INTERNAL const char *kernlift_driver_name(void) { return "CUDA"; }

KERNLIFT_INTERNAL int kernlift_driver_lacks_memory(int status)
{
    return status == KERNLIFT_CU_OUT_OF_MEMORY || status == KERNLIFT_CU_LAUNCH_OUT_OF_RESOURCES;
}

KERNLIFT_INTERNAL const char *kernlift_driver_load(void)
{
#define KERNLIFT_CUDA_NAME(result, name, parameters) "cu" #name "\0"
    void *library = kernlift_dlopen("libcuda.so.1", KERNLIFT_BIND_NOW);
    if (!library || !kernlift_find_functions(library, KERNLIFT_CUDA_FUNCTIONS(KERNLIFT_CUDA_NAME), &kernlift_cu))
        return "there is no driver for CUDA 11 or later (libcuda.so.1)";
    int status = kernlift_cu.Init(0);
    if (status == KERNLIFT_CU_NO_DEVICE)
        return "there is no CUDA device";
    return status || kernlift_cu.DriverGetVersion(&kernlift_cu.version) ? "the CUDA driver does not start" : 0;
}

KERNLIFT_INTERNAL int kernlift_cu_leave(int status)
{
    kernlift_handle context;
    kernlift_cu.CtxPopCurrent_v2(&context);
    return status;
}

KERNLIFT_LOCAL int kernlift_cu_number(int device, int attribute)
{
    int value = 0;
    return kernlift_cu.DeviceGetAttribute(&value, attribute, device) == 0 ? value : 0;
}

KERNLIFT_LOCAL int kernlift_cu_architecture(int device)
{
    return 10 * kernlift_cu_number(device, KERNLIFT_CU_DEVICE_COMPUTE_CAPABILITY_MAJOR) +
           kernlift_cu_number(device, KERNLIFT_CU_DEVICE_COMPUTE_CAPABILITY_MINOR);
}

KERNLIFT_LOCAL kernlift_candidate kernlift_cu_describe(int device)
{
    /* The first with an atomic addition of doubles. */
    enum { oldest_architecture = 60 };
    int architecture = kernlift_cu_architecture(device);
    kernlift_size_t bytes = 0;
    kernlift_text version = {0};
    kernlift_candidate candidate = {
        .device = (kernlift_handle)(kernlift_int)device,
        .kind = KERNLIFT_GPU,
        .is_unified = kernlift_cu_number(device, KERNLIFT_CU_DEVICE_INTEGRATED),
        .is_familiar = 1,
        .abilities = ~0u,
        .units = kernlift_max(1, kernlift_cu_number(device, KERNLIFT_CU_DEVICE_MULTIPROCESSOR_COUNT)),
        .local_bytes = kernlift_cu_number(device, KERNLIFT_CU_DEVICE_MAX_SHARED_MEMORY_PER_BLOCK),
        .platform_name = "NVIDIA CUDA"};
    candidate.is_usable =
        kernlift_cu.DeviceGetName(candidate.name, sizeof candidate.name - 1, device) == 0 &&
        kernlift_cu.DeviceTotalMem_v2(&bytes, device) == 0 && architecture >= oldest_architecture &&
        kernlift_cu_number(device, KERNLIFT_CU_DEVICE_COMPUTE_MODE) != KERNLIFT_CU_COMPUTE_MODE_PROHIBITED;
    candidate.memory_bytes = candidate.largest_buffer = (kernlift_int)bytes;
    for (int d = 0; d < 3; d++)
        candidate.widest_group[d] = kernlift_max(1, kernlift_cu_number(device, KERNLIFT_CU_DEVICE_MAX_BLOCK_DIM_X + d));
    kernlift_print(&version, "compute capability %d.%d, driver for CUDA %d.%d", architecture / 10, architecture % 10,
                   kernlift_cu.version / 1000, kernlift_cu.version % 1000 / 10);
    kernlift_move(candidate.version, version.at, version.count);
    kernlift_free(version.at);
    return candidate;
}

KERNLIFT_INTERNAL void kernlift_driver_list(kernlift_candidates *list,
                                            int (*is_wanted)(int index, int count, const char *platform))
{
    int count = 0, device = 0;
    if (is_wanted(0, 1, "NVIDIA CUDA") && kernlift_cu.DeviceGetCount(&count) == 0)
        for (int i = 0; i < count && kernlift_cu.DeviceGet(&device, i) == 0; i++)
            (void)KERNLIFT_PUSH(*list, kernlift_cu_describe(device));
}

/* The primary context is the one that CUDA libraries in the same program use. */
KERNLIFT_INTERNAL int kernlift_driver_open(const kernlift_candidate *device, int is_timed, kernlift_handle *queue)
{
    kernlift_cu.device = (int)(kernlift_int)device->device;
    kernlift_cu.architecture = kernlift_cu_architecture(kernlift_cu.device);
    int status = kernlift_cu.DevicePrimaryCtxRetain(&kernlift_cu.context, kernlift_cu.device);
    if (!status && (status = kernlift_driver_new_queue(is_timed, queue)))
        kernlift_driver_close();
    return status;
}

KERNLIFT_INTERNAL int kernlift_driver_adopt(kernlift_handle queue, kernlift_candidate *device)
{
    /* That handle names another stream on each thread, so the calls of two threads would have no order. */
    if ((kernlift_int)queue == KERNLIFT_CU_STREAM_PER_THREAD)
        return KERNLIFT_CU_NOT_SUPPORTED;
    int status = kernlift_cu.StreamGetCtx(queue, &kernlift_cu.context);
    if (status || (status = KERNLIFT_IN_CONTEXT(kernlift_cu.CtxGetDevice(&kernlift_cu.device))))
        return status;
    kernlift_cu.users_stream = queue;
    kernlift_cu.architecture = kernlift_cu_architecture(kernlift_cu.device);
    *device = kernlift_cu_describe(kernlift_cu.device);
    return 0;
}

KERNLIFT_INTERNAL void kernlift_driver_close(void)
{
    if (!kernlift_cu.users_stream)
        kernlift_cu.DevicePrimaryCtxRelease_v2(kernlift_cu.device);
    kernlift_cu.context = kernlift_cu.users_stream = 0;
}
