/* The runtime's half of kernlift_api.h. */
#include "region.h"

KERNLIFT_INTERNAL const char *kernlift_wished_setting(const char *name)
{
    const kernlift_wishes *wishes = &kernlift_wishes_1;
    if (kernlift_global.wished_sizes.count && kernlift_same(name, "KERNLIFT_SIZES"))
        return kernlift_global.wished_sizes.at;
    if (*wishes->platform && kernlift_same(name, "KERNLIFT_PLATFORM"))
        return wishes->platform;
    return *wishes->device && kernlift_same(name, "KERNLIFT_DEVICE") ? wishes->device : 0;
}

/* They follow the environment's, and so override those. */
KERNLIFT_LOCAL void kernlift_join_sizes(kernlift_text *joined)
{
    joined->count = 0;
    const char *set = kernlift_setting("KERNLIFT_SIZES");
    for (int i = 0; i < KERNLIFT_MOST_WISHES && *kernlift_wishes_1.sizes[i].name; i++)
        kernlift_print(joined, "%s\n%s=%ld", set && !i ? set : "", kernlift_wishes_1.sizes[i].name,
                       kernlift_wishes_1.sizes[i].value);
}

/* A device that could not start may be replaced by one that can. */
KERNLIFT_LOCAL void kernlift_reread(void)
{
    kernlift_process *process = &kernlift_global;
    if (KERNLIFT_GET(process->has_ended))
        return;
    kernlift_join_sizes(&process->wished_sizes);
    kernlift_the_tuning.file.count = 0;
    kernlift_the_tuning.body = 0;
    kernlift_assume_sizes(process);
    if (process->has_no_device && KERNLIFT_GET(kernlift_first_step) == KERNLIFT_STEP_HOST)
        KERNLIFT_SET(kernlift_first_step, KERNLIFT_STEP_GLANCE);
    KERNLIFT_SET(process->has_no_device, 0);
}

KERNLIFT_LOCAL int kernlift_add_up(const char *mark, kernlift_totals *totals)
{
    kernlift_process *process = &kernlift_global;
    int is_found = 0;
    /* Launches are timed when they have finished. */
    kernlift_host_waits();
    totals->device = process->device_name;
    for (const kernlift_entry *entry = KERNLIFT_GET(process->entries); entry; entry = entry->next) {
        if (mark && !kernlift_same(entry->name, mark))
            continue;
        is_found = 1;
        totals->device_calls += entry->device_calls;
        totals->host_calls += entry->host_calls;
        totals->launches += entry->launches;
        totals->bytes_to_device += entry->bytes_to_device;
        totals->bytes_from_device += entry->bytes_from_device;
        totals->kernel_ms += entry->kernel_ms;
        totals->transfer_ms += entry->transfer_ms;
    }
    return is_found;
}

KERNLIFT_LOCAL int kernlift_close_device(kernlift_device *device)
{
    kernlift_task task = {0};
    kernlift_finish(&task);
    kernlift_free(task.reason.at);
    kernlift_return_block(&device->placeholder);
    kernlift_shrink_pool(0);
    if (device->held_bytes)
        return 0;
    kernlift_dismiss_porters();
    kernlift_drop_programs();
    kernlift_driver_drop_queue(device->queue);
    kernlift_driver_close();
    kernlift_free(device->pool.at);
    kernlift_free(device->events.at);
    KERNLIFT_SET(kernlift_global.sizes, &kernlift_global.assumed_sizes);
    /* The statistics still name the device. */
    *device = (kernlift_device){.facts = device->facts};
    kernlift_global.savings_ns = 0;
    kernlift_wishes_1.is_device_running = 0;
    KERNLIFT_LOG("shut %s down", device->facts.name);
    return 1;
}

KERNLIFT_LOCAL int kernlift_shut_device_down(void)
{
    if (KERNLIFT_GET(kernlift_global.has_ended))
        return 1;
    int saved_errno = *kernlift_errno();
    if (kernlift_here.region)
        kernlift_run_leave();
    kernlift_mutex_lock(&kernlift_global.device_lock);
    int is_down = !kernlift_the_device.queue || kernlift_close_device(&kernlift_the_device);
    kernlift_mutex_unlock(&kernlift_global.device_lock);
    *kernlift_errno() = saved_errno;
    return is_down;
}

KERNLIFT_INTERNAL void kernlift_take_wishes(void)
{
    kernlift_join_sizes(&kernlift_global.wished_sizes);
    kernlift_wishes_1.reread = kernlift_reread;
    kernlift_wishes_1.add_up = kernlift_add_up;
    kernlift_wishes_1.shut_down = kernlift_shut_device_down;
}
