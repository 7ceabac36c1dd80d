/* Moves bytes between host and device: small transfers in the device's queue, and the others through the porters. */
#include "device.h"

KERNLIFT_LOCAL int kernlift_is_staged(const kernlift_transfer *transfer)
{
    return transfer->exchange || kernlift_bytes(transfer->range) >> 10 >= kernlift_the_device.sizes.staged_kb;
}

KERNLIFT_LOCAL double kernlift_timed_ms(void)
{
    return kernlift_global.stats_file || kernlift_global.logs ? kernlift_now_ms() : 0;
}

KERNLIFT_INTERNAL void kernlift_prepare_transfer(kernlift_task *task, const kernlift_transfer *transfer)
{
    if (kernlift_is_staged(transfer))
        kernlift_ok(task, kernlift_muster_porters(), "pinning memory");
}

KERNLIFT_INTERNAL void kernlift_start_transfer(kernlift_task *task, kernlift_transfer *transfer)
{
    kernlift_device *device = &kernlift_the_device;
    kernlift_range range = transfer->range;
    int is_staged = kernlift_is_staged(transfer), is_timed = kernlift_global.stats_file || kernlift_global.logs;
    if (kernlift_is_empty(range) || task->has_failed)
        return;
    kernlift_prepare_transfer(task, transfer);
    if (task->has_failed || ((is_staged || is_timed) && !kernlift_finish(task)))
        return;
    double start = kernlift_timed_ms();
    transfer->has_started = 1;
    if (is_staged) {
        kernlift_give_to_porters(transfer);
    } else {
        int how = (transfer->is_upload ? KERNLIFT_UPLOAD : 0) |
                  (is_timed || !transfer->may_return_early ? KERNLIFT_BLOCKING : 0);
        transfer->status = kernlift_driver_send(device->queue, how, transfer->buffer, range.first - transfer->origin,
                                                (char *)(range.first + transfer->shift), kernlift_bytes(range), 0);
        /* A transfer that waits in the queue may report the failure of an earlier kernel. */
        device->faults += transfer->status != 0;
    }
    transfer->waited_ms = kernlift_timed_ms() - start;
}

KERNLIFT_INTERNAL void kernlift_end_transfer(kernlift_task *task, kernlift_transfer *transfer)
{
    if (!transfer->has_started)
        return;
    double start = kernlift_timed_ms();
    int status = kernlift_is_staged(transfer) ? kernlift_join_porters(transfer) : transfer->status;
    if (!kernlift_ok(task, status, transfer->is_upload ? "copying to the device" : "copying from the device"))
        return;
    double elapsed = transfer->waited_ms + kernlift_timed_ms() - start;
    kernlift_int bytes = kernlift_bytes(transfer->range);
    bytes += kernlift_mask_bytes(transfer, bytes);
    *(transfer->is_upload ? &task->entry->bytes_to_device : &task->entry->bytes_from_device) += bytes;
    task->entry->transfer_ms += elapsed;
    KERNLIFT_LOG("%s: %ld bytes %s the device in %.3f ms", task->entry->name, bytes,
                 transfer->is_upload ? "to" : "from", elapsed);
}

KERNLIFT_INTERNAL int kernlift_carry_out(kernlift_task *task, kernlift_transfer *transfer)
{
    kernlift_start_transfer(task, transfer);
    kernlift_end_transfer(task, transfer);
    return !task->has_failed;
}

KERNLIFT_INTERNAL int kernlift_exchange(kernlift_task *task, int is_upload, kernlift_handle buffer, kernlift_int offset,
                                        const void *host, kernlift_int bytes)
{
    kernlift_int address = (kernlift_int)host;
    kernlift_transfer transfer = {
        .is_upload = is_upload, .buffer = buffer, .origin = address - offset, .range = {address, address + bytes}};
    return kernlift_carry_out(task, &transfer);
}
