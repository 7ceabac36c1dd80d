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
    int status = kernlift_driver_set_argument(kernel->handle, at, value, bytes);
    *last = status ? unknown : parameter;
    return !status || KERNLIFT_TROUBLE(task, "%s refuses argument %ld (%s error %d)", kernel->name, at,
                                       kernlift_driver_name(), status);
}

KERNLIFT_INTERNAL int kernlift_finish(kernlift_task *task)
{
    kernlift_device *device = &kernlift_the_device;
    int status = kernlift_driver_finish(device->queue);
    for (kernlift_int i = 0; i < device->events.count; i++) {
        kernlift_int ns = kernlift_driver_end_timer(device->events.at[i].timer);
        if (ns >= 0) {
            device->events.at[i].entry->kernel_ms += (double)ns * 1e-6;
            KERNLIFT_LOG("%s took %ld us", device->events.at[i].kernel, ns / 1000);
        }
    }
    device->events.count = device->queued_launches = 0;
    device->faults += status != 0;
    return kernlift_ok(task, status, "running the kernels");
}

KERNLIFT_LOCAL int kernlift_enqueue_part(kernlift_task *task, kernlift_kernel *kernel, const kernlift_grid *grid)
{
    /* Drivers keep each queued command in host memory. */
    enum { most_queued = 2048 };
    kernlift_device *device = &kernlift_the_device;
    kernlift_handle timer = 0;
    int is_timed = kernlift_global.stats_file && KERNLIFT_RESERVE(device->events, device->events.count + 1);
    int status = kernlift_driver_launch(device->queue, kernel->handle, grid, is_timed ? &timer : 0);
    if (status)
        return KERNLIFT_TROUBLE(task, "launching %s failed with %s error %d", kernel->name, kernlift_driver_name(),
                                status);
    device->commands++;
    if (is_timed)
        device->events.at[device->events.count++] = (kernlift_timing){timer, task->entry, kernel->name};
    return ++device->queued_launches < most_queued || kernlift_finish(task);
}

/* Takes three counts and sizes whatever the dimensions. A grid beyond the limits of GPUs goes in several parts. */
KERNLIFT_INTERNAL int kernlift_enqueue(kernlift_task *task, kernlift_kernel *kernel, int dimensions,
                                       const kernlift_int *groups, const kernlift_int *group)
{
    kernlift_int done[3] = {0, 0, 0};
    kernlift_int most[3] = {KERNLIFT_WIDEST_GRID / group[0], kernel->sizes.most_groups, kernel->sizes.most_groups};
    for (int d = 0; d < 3;) {
        kernlift_grid grid = {.dimensions = dimensions};
        for (d = 0; d < 3; d++) {
            grid.group[d] = group[d];
            grid.first[d] = done[d] * group[d];
            grid.groups[d] = kernlift_min(groups[d] - done[d], most[d]);
        }
        if (!kernlift_enqueue_part(task, kernel, &grid))
            return 0;
        for (d = 0; d < 3 && (done[d] += most[d]) >= groups[d]; d++)
            done[d] = 0;
    }
    return 1;
}

KERNLIFT_INTERNAL int kernlift_copy_on_device(kernlift_task *task, kernlift_handle to, kernlift_int to_offset,
                                              kernlift_handle from, kernlift_int from_offset, kernlift_int bytes)
{
    int status = kernlift_driver_copy(kernlift_the_device.queue, to, to_offset, from, from_offset, bytes);
    return kernlift_ok(task, status, "copying on the device");
}
