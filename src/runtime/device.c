/* Loads the driver and starts the device. */
#include "device.h"

KERNLIFT_SHARED kernlift_device kernlift_the_device = {0};

/* A driver may copy a buffer over host memory instead, all of it and in both directions. Only a trial tells. */
KERNLIFT_LOCAL int kernlift_works_in_host_memory(kernlift_device *device)
{
    kernlift_task trial = {0};
    kernlift_block block = {0};
    char room[512];
    kernlift_int start = ((kernlift_int)room + 255) & -256;
    if (!device->facts.is_unified)
        return 0;
    __builtin_memset(room, 1, sizeof room);
    int works = kernlift_wrap_block(&trial, &block, (kernlift_range){start, start + 7}) &&
                kernlift_driver_clear(device->queue, block.buffer, 4) == 0;
    works = kernlift_driver_finish(device->queue) == 0 && works && *(volatile char *)start == 0;
    kernlift_return_block(&block);
    kernlift_free(trial.reason.at);
    return works;
}

KERNLIFT_LOCAL void kernlift_settle_sizes(kernlift_device *device)
{
    kernlift_sizes *sizes = &device->sizes;
    kernlift_default_sizes(sizes, device->facts.kind == KERNLIFT_CPU);
    sizes->units = device->facts.units;
    /* OpenCL lets a driver cache host memory, and leaves overlapping buffers over it undefined. Aligned ones overlap. */
    sizes->share_memory &= device->facts.is_familiar;
    if (sizes->is_cpu) {
        sizes->parallel_items = kernlift_max(1, device->facts.units / device->sharers);
    } else if (device->facts.is_unified) {
        sizes->parallel_items = 8 * device->facts.units;
        sizes->memory_mb_s = 30000;
        sizes->link_mb_s = 9000;
        sizes->pool_mb = 16;
    } else {
        sizes->parallel_items = 64 * device->facts.units;
    }
    sizes->pool_mb = kernlift_min(sizes->pool_mb, device->facts.memory_bytes / device->sharers >> 22);
    sizes->resident_mb = 3 * (device->facts.memory_bytes / device->sharers >> 22);
    sizes->copy_threads = kernlift_min(sizes->copy_threads, kernlift_global.cores);
    kernlift_override_sizes(sizes, device->facts.name, 0);
    sizes->device_kb = kernlift_min(sizes->device_kb, device->facts.memory_bytes >> 10);
    sizes->buffer_kb = kernlift_min(sizes->buffer_kb, device->facts.largest_buffer >> 10);
    sizes->share_memory = sizes->share_memory && kernlift_works_in_host_memory(device);
    kernlift_settle_calls(sizes);
}

KERNLIFT_LOCAL int kernlift_adopt_queue(kernlift_task *task, kernlift_device *device, kernlift_handle queue)
{
    const char *missing = kernlift_driver_load();
    if (missing)
        return KERNLIFT_TROUBLE(task, "%s", missing);
    if (!kernlift_ok(task, kernlift_driver_adopt(queue, &device->facts), "taking the program's in-order queue"))
        return 0;
    device->sharers = 1;
    device->queue = queue;
    return 1;
}

KERNLIFT_LOCAL int kernlift_open_device(kernlift_task *task, kernlift_device *device)
{
    kernlift_candidates list = {0};
    /* A driver would bring a second C library, and crash in it. */
    if (!kernlift_dlsym(KERNLIFT_ANY_LIBRARY, "dlsym"))
        return KERNLIFT_TROUBLE(task, "a statically linked program cannot load a driver");
    if (kernlift_wishes_1.queue)
        return kernlift_adopt_queue(task, device, kernlift_wishes_1.queue);
    const kernlift_candidate *chosen = kernlift_choose_device(task, &list);
    int is_timed = kernlift_global.stats_file != 0;
    if (chosen && kernlift_ok(task, kernlift_driver_open(chosen, is_timed, &device->queue), "opening the device"))
        device->facts = *chosen;
    kernlift_free(list.at);
    return device->queue != 0;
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
    if (!kernlift_open_device(task, device)) {
        KERNLIFT_SET(process->has_no_device, 1);
        if (KERNLIFT_GET(kernlift_first_step) == KERNLIFT_STEP_GLANCE)
            KERNLIFT_SET(kernlift_first_step, KERNLIFT_STEP_HOST);
        return 0;
    }
    kernlift_settle_sizes(device);
    kernlift_wishes_1.is_device_running = 1;
    process->device_name = device->facts.name;
    kernlift_restore_handlers();
    process->startup_ms = kernlift_now_ms() - start;
    KERNLIFT_SET(process->sizes, &device->sizes);
    KERNLIFT_LOG("started %s in %.1f ms", process->device_name, process->startup_ms);
    return 1;
}
