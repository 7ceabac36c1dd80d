/* Loads the driver and starts the device. */
#include "device.h"

KERNLIFT_SHARED kernlift_device kernlift_the_device = {0};

/* A driver that the program has linked or preloaded comes first. */
KERNLIFT_LOCAL int kernlift_load_driver(kernlift_task *task)
{
#define KERNLIFT_OPENCL_NAME(result, name, parameters) "cl" #name "\0"
    const char *names = KERNLIFT_OPENCL_FUNCTIONS(KERNLIFT_OPENCL_NAME);
    if (kernlift_find_functions(KERNLIFT_ANY_LIBRARY, names, &kernlift_the_device.cl))
        return 1;
    void *library = kernlift_dlopen(KERNLIFT_OPENCL, KERNLIFT_BIND_NOW);
    return (library && kernlift_find_functions(library, names, &kernlift_the_device.cl)) ||
           KERNLIFT_TROUBLE(task, "there is no OpenCL 1.2 driver (%s)", KERNLIFT_OPENCL);
}

KERNLIFT_LOCAL unsigned kernlift_abilities(kernlift_handle device)
{
    kernlift_text extensions = {0};
    kernlift_int single = kernlift_device_number(device, KERNLIFT_CL_DEVICE_SINGLE_FP_CONFIG);
    unsigned abilities = 0;
    kernlift_describe(&extensions, KERNLIFT_CL(GetDeviceInfo), device, KERNLIFT_CL_DEVICE_EXTENSIONS);
    if (kernlift_device_number(device, KERNLIFT_CL_DEVICE_DOUBLE_FP_CONFIG))
        abilities |= KERNLIFT_NEEDS_DOUBLE;
    if (__builtin_strstr(kernlift_string(&extensions), "cl_khr_int64_base_atomics"))
        abilities |= KERNLIFT_NEEDS_WIDE_ATOMICS;
    if (single & KERNLIFT_CL_FP_DENORM)
        abilities |= KERNLIFT_NEEDS_FLOAT_DENORMALS;
    if (single & KERNLIFT_CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT)
        abilities |= KERNLIFT_NEEDS_ROUNDED_DIVIDE;
    kernlift_free(extensions.at);
    return abilities;
}

KERNLIFT_LOCAL int kernlift_read_limits(kernlift_task *task, kernlift_device *device)
{
    static const unsigned identity[] = {KERNLIFT_CL_DEVICE_NAME, KERNLIFT_CL_DEVICE_VERSION,
                                        KERNLIFT_CL_DRIVER_VERSION};
    kernlift_int widest[16] = {0};
    kernlift_describe(&device->name, KERNLIFT_CL(GetDeviceInfo), device->handle, KERNLIFT_CL_DEVICE_NAME);
    for (int i = 0; i < 3; i++) {
        kernlift_describe(&device->identity, KERNLIFT_CL(GetDeviceInfo), device->handle, identity[i]);
        kernlift_print(&device->identity, "\n");
    }
    device->abilities = kernlift_abilities(device->handle);
    device->units = kernlift_max(1, kernlift_device_number(device->handle, KERNLIFT_CL_DEVICE_MAX_COMPUTE_UNITS));
    device->largest_buffer = kernlift_device_number(device->handle, KERNLIFT_CL_DEVICE_MAX_MEM_ALLOC_SIZE);
    device->memory_bytes = kernlift_device_number(device->handle, KERNLIFT_CL_DEVICE_GLOBAL_MEM_SIZE);
    device->local_bytes = kernlift_device_number(device->handle, KERNLIFT_CL_DEVICE_LOCAL_MEM_SIZE);
    int status =
        KERNLIFT_CL(GetDeviceInfo)(device->handle, KERNLIFT_CL_DEVICE_MAX_WORK_ITEM_SIZES, sizeof widest, widest, 0);
    for (int i = 0; i < 3; i++)
        device->widest_group[i] = kernlift_max(1, widest[i]);
    return kernlift_ok(task, status, "reading the device's limits");
}

/* A driver may copy a buffer over host memory instead, all of it and in both directions. Only a trial tells. */
KERNLIFT_LOCAL int kernlift_works_in_host_memory(kernlift_device *device)
{
    kernlift_task trial = {0};
    kernlift_block block = {0};
    char room[512] = {0}, mark = 1;
    kernlift_int start = ((kernlift_int)room + 255) & -256;
    if (!kernlift_device_number(device->handle, KERNLIFT_CL_DEVICE_HOST_UNIFIED_MEMORY))
        return 0;
    int works = kernlift_wrap_block(&trial, &block, (kernlift_range){start, start + 3}) &&
                KERNLIFT_CL(EnqueueFillBuffer)(device->queue, block.buffer, &mark, 1, 0, 1, 0, 0, 0) == 0 &&
                KERNLIFT_CL(Finish)(device->queue) == 0 && *(volatile char *)start == mark;
    kernlift_return_block(&block);
    kernlift_free(trial.reason.at);
    return works;
}

KERNLIFT_LOCAL void kernlift_settle_sizes(kernlift_device *device)
{
    kernlift_sizes *sizes = &device->sizes;
    kernlift_default_sizes(sizes, !(kernlift_device_number(device->handle, KERNLIFT_CL_DEVICE_TYPE) &
                                    (KERNLIFT_CL_TYPE_GPU | KERNLIFT_CL_TYPE_ACCELERATOR)));
    sizes->units = device->units;
    if (sizes->is_cpu) {
        sizes->parallel_items = device->units;
    } else if (kernlift_device_number(device->handle, KERNLIFT_CL_DEVICE_HOST_UNIFIED_MEMORY)) {
        sizes->parallel_items = 8 * device->units;
        sizes->memory_mb_s = 30000;
        sizes->link_mb_s = 9000;
        sizes->pool_mb = 16;
    } else {
        sizes->parallel_items = 64 * device->units;
    }
    sizes->pool_mb = kernlift_min(sizes->pool_mb, device->memory_bytes >> 22);
    sizes->resident_mb = 3 * (device->memory_bytes >> 22);
    sizes->copy_threads = kernlift_min(sizes->copy_threads, kernlift_global.cores);
    kernlift_override_sizes(sizes, kernlift_string(&device->name), 0);
    sizes->share_memory = sizes->share_memory && kernlift_works_in_host_memory(device);
}

KERNLIFT_LOCAL int kernlift_open_device(kernlift_task *task, kernlift_device *device)
{
    long properties[] = {KERNLIFT_CL_CONTEXT_PLATFORM, (long)device->platform, 0};
    unsigned long profiling = kernlift_global.stats_file ? KERNLIFT_CL_QUEUE_PROFILING_ENABLE : 0;
    int status = 0;
    device->context = KERNLIFT_CL(CreateContext)(properties, 1, &device->handle, 0, 0, &status);
    if (!kernlift_ok(task, status, "creating a context"))
        return 0;
    device->queue = KERNLIFT_CL(CreateCommandQueue)(device->context, device->handle, profiling, &status);
    if (status)
        KERNLIFT_CL(ReleaseContext)(device->context);
    return kernlift_ok(task, status, "creating a queue");
}

KERNLIFT_INTERNAL int kernlift_start_device(kernlift_task *task)
{
    kernlift_process *process = &kernlift_global;
    kernlift_device *device = &kernlift_the_device;
    if (device->queue)
        return 1;
    if (process->has_no_device)
        return kernlift_decline(task, "there is no device");
    double start = kernlift_now_ms();
    if (!kernlift_load_driver(task) || !kernlift_choose_device(task) || !kernlift_read_limits(task, device) ||
        !kernlift_open_device(task, device)) {
        KERNLIFT_SET(process->has_no_device, 1);
        if (KERNLIFT_GET(kernlift_first_step) == KERNLIFT_STEP_GLANCE)
            KERNLIFT_SET(kernlift_first_step, KERNLIFT_STEP_HOST);
        return 0;
    }
    kernlift_settle_sizes(device);
    process->device_name = kernlift_string(&device->name);
    process->startup_ms = kernlift_now_ms() - start;
    KERNLIFT_SET(process->sizes, &device->sizes);
    KERNLIFT_LOG("started %s in %.1f ms", process->device_name, process->startup_ms);
    return 1;
}
