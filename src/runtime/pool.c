/* Device buffers, kept for reuse. */
#include "device.h"

enum { KERNLIFT_LARGE_BLOCK = 1 << 20 };

KERNLIFT_LOCAL void kernlift_drop_block(kernlift_block block)
{
    kernlift_driver_drop_buffer(block.buffer);
    kernlift_the_device.held_bytes -= block.bytes;
    kernlift_the_device.releases++;
}

KERNLIFT_LOCAL kernlift_block kernlift_unpool(kernlift_int index)
{
    kernlift_device *device = &kernlift_the_device;
    kernlift_block block = device->pool.at[index];
    KERNLIFT_SPLICE(device->pool, index, 1, 0);
    device->pooled_bytes -= block.bytes;
    return block;
}

/* The oldest go first. */
KERNLIFT_INTERNAL void kernlift_shrink_pool(kernlift_int bytes)
{
    enum { most_blocks = 256 };
    kernlift_device *device = &kernlift_the_device;
    while (device->pool.count > most_blocks || (device->pool.count && device->pooled_bytes > bytes))
        kernlift_drop_block(kernlift_unpool(0));
}

/* Some drivers find memory for a buffer only when it is first used. */
KERNLIFT_LOCAL int kernlift_new_block(kernlift_block *block, kernlift_int bytes)
{
    kernlift_handle buffer = 0;
    int status = kernlift_driver_new_buffer(bytes, 0, &buffer);
    if (!status && bytes >= KERNLIFT_LARGE_BLOCK && (status = kernlift_driver_clear(kernlift_the_device.queue, buffer, 4)))
        kernlift_driver_drop_buffer(buffer);
    *block = status ? (kernlift_block){0, 0} : (kernlift_block){buffer, bytes};
    kernlift_the_device.held_bytes += block->bytes;
    return status;
}

KERNLIFT_LOCAL int kernlift_fits_buffer(kernlift_task *task, kernlift_int bytes)
{
    return bytes <= kernlift_the_device.sizes.buffer_kb << 10 ||
           KERNLIFT_TROUBLE(task, "%ld bytes exceed the device's largest buffer", bytes);
}

KERNLIFT_INTERNAL int kernlift_take_block(kernlift_task *task, kernlift_block *block, kernlift_int bytes)
{
    kernlift_device *device = &kernlift_the_device;
    kernlift_int best = -1;
    if (!kernlift_fits_buffer(task, bytes))
        return 0;
    bytes = kernlift_max(bytes, 1);
    for (kernlift_int i = device->pool.count - 1; i >= 0; i--) {
        kernlift_int size = device->pool.at[i].bytes;
        if (size >= bytes && size <= 2 * bytes + 8192 && (best < 0 || size < device->pool.at[best].bytes))
            best = i;
        /* A new block would be no smaller. */
        if (best == i && size <= bytes + 256 + 4095)
            break;
    }
    if (best >= 0) {
        *block = kernlift_unpool(best);
        return 1;
    }
    /* The spare bytes let the same block serve an array at another alignment. */
    bytes = kernlift_min((bytes + 256 + 4095) & -4096, device->sizes.buffer_kb << 10);
    kernlift_int in_use = device->held_bytes - device->pooled_bytes, memory = device->sizes.device_kb << 10;
    if (in_use + bytes > memory) {
        task->is_short_of_memory = !task->has_failed;
        return KERNLIFT_TROUBLE(task, "%ld bytes exceed the device's memory", in_use + bytes);
    }
    kernlift_shrink_pool(memory / 2 - in_use - bytes);
    int status = kernlift_new_block(block, bytes);
    if (kernlift_driver_lacks_memory(status) && bytes >= KERNLIFT_LARGE_BLOCK) {
        kernlift_shrink_pool(0);
        status = kernlift_new_block(block, bytes);
    }
    /* Other programs have the rest. */
    if (kernlift_driver_lacks_memory(status) && bytes >= KERNLIFT_LARGE_BLOCK) {
        task->is_short_of_memory = !task->has_failed;
        KERNLIFT_SET(device->sizes.device_kb, (in_use + bytes / 2) >> 10);
    }
    return kernlift_ok(task, status, "allocating device memory");
}

KERNLIFT_INTERNAL int kernlift_wrap_block(kernlift_task *task, kernlift_block *block, kernlift_range host)
{
    *block = (kernlift_block){0, 0};
    if (!kernlift_fits_buffer(task, kernlift_bytes(host)))
        return 0;
    int status = kernlift_driver_new_buffer(kernlift_bytes(host), (void *)host.first, &block->buffer);
    return kernlift_ok(task, status, "sharing host memory");
}

KERNLIFT_INTERNAL void kernlift_return_block(kernlift_block *block)
{
    kernlift_device *device = &kernlift_the_device;
    kernlift_int limit = device->sizes.pool_mb << 20;
    if (!block->buffer)
        return;
    if (block->bytes && block->bytes <= limit && KERNLIFT_PUSH(device->pool, *block))
        device->pooled_bytes += block->bytes;
    else
        kernlift_drop_block(*block);
    *block = (kernlift_block){0, 0};
    kernlift_shrink_pool(limit);
}
