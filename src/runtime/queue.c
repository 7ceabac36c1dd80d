/* Commands in the device's queue. */
#include "device.h"

KERNLIFT_INTERNAL int kernlift_set_parameter(kernlift_task *task, kernlift_kernel *kernel, kernlift_int *index,
                                             const void *value, kernlift_int bytes)
{
    kernlift_parameter parameter = {value ? bytes : -bytes, {0}}, unknown = {0, {0}};
    kernlift_int at = (*index)++;
    /* A new buffer may have the handle of a released one. */
    if (kernel->releases != kernlift_the_device.releases)
        kernel->parameters.count = 0;
    kernel->releases = kernlift_the_device.releases;
    if (at == kernel->parameters.count && !KERNLIFT_PUSH(kernel->parameters, unknown))
        return kernlift_is_going(task);
    kernlift_parameter *last = &kernel->parameters.at[at];
    if (value && bytes > KERNLIFT_SIZEOF(parameter.value))
        parameter = unknown;
    else if (value)
        kernlift_move(parameter.value, value, bytes);
    if (parameter.bytes && __builtin_memcmp(last, &parameter, sizeof parameter) == 0)
        return 1;
    int status = KERNLIFT_CL(SetKernelArg)(kernel->handle, (unsigned)at, (kernlift_size_t)bytes, value);
    *last = status ? unknown : parameter;
    return !status || KERNLIFT_TROUBLE(task, "%s refuses argument %ld (OpenCL error %d)", kernel->name, at, status);
}

KERNLIFT_INTERNAL int kernlift_finish(kernlift_task *task)
{
    kernlift_device *device = &kernlift_the_device;
    int status = KERNLIFT_CL(Finish)(device->queue);
    for (kernlift_int i = 0; i < device->events.count; i++) {
        kernlift_handle event = device->events.at[i].event;
        kernlift_int start, end;
        if (!KERNLIFT_CL(GetEventProfilingInfo)(event, KERNLIFT_CL_PROFILING_COMMAND_START, sizeof start, &start, 0) &&
            !KERNLIFT_CL(GetEventProfilingInfo)(event, KERNLIFT_CL_PROFILING_COMMAND_END, sizeof end, &end, 0)) {
            device->events.at[i].entry->kernel_ms += (double)(end - start) * 1e-6;
            KERNLIFT_LOG("%s took %ld us", device->events.at[i].kernel, (end - start) / 1000);
        }
        KERNLIFT_CL(ReleaseEvent)(event);
    }
    device->events.count = device->queued_launches = 0;
    device->faults += status != 0;
    return kernlift_ok(task, status, "running the kernels");
}

KERNLIFT_LOCAL int kernlift_enqueue_part(kernlift_task *task, kernlift_kernel *kernel, int dimensions,
                                         const kernlift_size_t *offset, const kernlift_size_t *items,
                                         const kernlift_size_t *group)
{
    /* Drivers keep each queued command in host memory. */
    enum { most_queued = 2048 };
    kernlift_device *device = &kernlift_the_device;
    kernlift_handle event = 0;
    int is_timed = kernlift_global.stats_file && KERNLIFT_RESERVE(device->events, device->events.count + 1);
    int status = KERNLIFT_CL(EnqueueNDRangeKernel)(device->queue, kernel->handle, (unsigned)dimensions,
                                                   offset[0] | offset[1] | offset[2] ? offset : 0, items, group, 0, 0,
                                                   is_timed ? &event : 0);
    if (status)
        return KERNLIFT_TROUBLE(task, "launching %s failed with OpenCL error %d", kernel->name, status);
    device->commands++;
    if (is_timed)
        device->events.at[device->events.count++] = (kernlift_timing){event, task->entry, kernel->name};
    return ++device->queued_launches < most_queued || kernlift_finish(task);
}

/* Takes three counts and sizes whatever the dimensions. A grid beyond the limits of GPUs goes in several parts. */
KERNLIFT_INTERNAL int kernlift_enqueue(kernlift_task *task, kernlift_kernel *kernel, int dimensions,
                                       const kernlift_int *groups, const kernlift_int *group)
{
    kernlift_int done[3] = {0, 0, 0};
    kernlift_int most[3] = {KERNLIFT_WIDEST_GRID / group[0], kernel->sizes.most_groups, kernel->sizes.most_groups};
    for (int d = 0; d < 3;) {
        kernlift_size_t offset[3], items[3], size[3];
        for (d = 0; d < 3; d++) {
            size[d] = (kernlift_size_t)group[d];
            offset[d] = (kernlift_size_t)done[d] * size[d];
            items[d] = (kernlift_size_t)kernlift_min(groups[d] - done[d], most[d]) * size[d];
        }
        if (!kernlift_enqueue_part(task, kernel, dimensions, offset, items, size))
            return 0;
        for (d = 0; d < 3 && (done[d] += most[d]) >= groups[d]; d++)
            done[d] = 0;
    }
    return 1;
}

KERNLIFT_INTERNAL int kernlift_copy_on_device(kernlift_task *task, kernlift_handle to, kernlift_int to_offset,
                                              kernlift_handle from, kernlift_int from_offset, kernlift_int bytes)
{
    int status = KERNLIFT_CL(EnqueueCopyBuffer)(kernlift_the_device.queue, from, to, (kernlift_size_t)from_offset,
                                                (kernlift_size_t)to_offset, (kernlift_size_t)bytes, 0, 0, 0);
    return kernlift_ok(task, status, "copying on the device");
}
