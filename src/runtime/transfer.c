/* Moves bytes between host and device.
 *
 * A driver copies ordinary memory through pinned memory of its own, on one thread, at a fraction of the link's speed.
 * So a large transfer is cut into chunks, which several threads take in turn. Each has a queue and two pinned slots,
 * and fills or empties one slot while the other crosses the link. The same path picks scattered bytes out of a range.
 */
#include "device.h"

enum {
    KERNLIFT_MOST_PINNED = 48 << 20,
    KERNLIFT_MASKED_BYTES = 64 /* the most that one byte of a mask stands for */
};

typedef struct kernlift_porter {
    const kernlift_transfer *transfer;
    kernlift_lane *lane;
    kernlift_int step;   /* bytes of a chunk */
    kernlift_int *taken; /* bytes of the range that the threads have claimed */
    unsigned long thread;
    int status;
} kernlift_porter;

KERNLIFT_LOCAL kernlift_int kernlift_chunk_bytes(void) { return kernlift_the_device.sizes.copy_chunk_kb << 10; }
/* A slot holds a chunk, then its mask. */
KERNLIFT_LOCAL kernlift_int kernlift_slot_bytes(void) { return kernlift_chunk_bytes() / 8 * 9; }

KERNLIFT_LOCAL int kernlift_open_lane(kernlift_lane *lane)
{
    int status = lane->queue ? 0 : kernlift_driver_new_queue(0, &lane->queue);
    if (!status && !lane->pinned.memory)
        status = kernlift_driver_pin(lane->queue, 2 * kernlift_slot_bytes(), &lane->pinned);
    return status;
}

KERNLIFT_INTERNAL void kernlift_unpin_lanes(void)
{
    for (kernlift_lane *lane = kernlift_the_device.lanes; lane < kernlift_the_device.lanes + KERNLIFT_MOST_LANES;
         lane++) {
        if (lane->pinned.memory)
            kernlift_driver_unpin(lane->queue, lane->pinned);
        lane->pinned = (kernlift_pinned){0};
    }
}

KERNLIFT_LOCAL int kernlift_send(kernlift_handle queue, const kernlift_transfer *transfer, kernlift_range range,
                                 char *host, int blocks, kernlift_handle *event)
{
    int how = (transfer->is_upload ? KERNLIFT_UPLOAD : 0) | (blocks ? KERNLIFT_BLOCKING : 0);
    return kernlift_driver_send(queue, how, transfer->buffer, range.first - transfer->origin, host,
                                kernlift_bytes(range), event);
}

KERNLIFT_LOCAL kernlift_int kernlift_mask_bytes(const kernlift_transfer *transfer, kernlift_int bytes)
{
    return transfer->mask ? kernlift_divide_up(bytes, 8 * transfer->grain) : 0;
}

KERNLIFT_LOCAL void kernlift_use_slot(const kernlift_transfer *transfer, kernlift_range chunk, char *slot)
{
    char *host = (char *)(chunk.first + transfer->shift);
    if (transfer->exchange)
        transfer->exchange(transfer, chunk, slot, (unsigned char *)slot + kernlift_chunk_bytes());
    else
        kernlift_move(transfer->is_upload ? slot : host, transfer->is_upload ? host : slot, kernlift_bytes(chunk));
}

KERNLIFT_LOCAL int kernlift_start_chunk(const kernlift_porter *porter, kernlift_range chunk, char *slot,
                                        kernlift_handle *event)
{
    const kernlift_transfer *transfer = porter->transfer;
    kernlift_handle queue = porter->lane->queue;
    int status = 0;
    if (transfer->is_upload)
        kernlift_use_slot(transfer, chunk, slot);
    if (transfer->mask)
        status = kernlift_driver_send(
            queue, 0, transfer->mask, kernlift_mask_bytes(transfer, chunk.first - transfer->range.first),
            slot + kernlift_chunk_bytes(), kernlift_mask_bytes(transfer, kernlift_bytes(chunk)), 0);
    return status ? status : kernlift_send(queue, transfer, chunk, slot, 0, event);
}

KERNLIFT_LOCAL void *kernlift_port(void *argument)
{
    kernlift_porter *porter = argument;
    const kernlift_transfer *transfer = porter->transfer;
    kernlift_handle event[2] = {0, 0};
    kernlift_range chunk[2] = {{0, 0}, {0, 0}};
    if (kernlift_open_lane(porter->lane))
        return 0;
    for (int s = 0, is_last = 0; !is_last || event[0] || event[1]; s = !s) {
        char *slot = porter->lane->pinned.memory + s * kernlift_slot_bytes();
        if (event[s]) {
            int status = kernlift_driver_wait(event[s]);
            kernlift_driver_drop_event(event[s]);
            event[s] = 0;
            porter->status = porter->status ? porter->status : status;
            if (!porter->status && !transfer->is_upload)
                kernlift_use_slot(transfer, chunk[s], slot);
        }
        kernlift_int end = transfer->range.first + KERNLIFT_ADD(*porter->taken, porter->step);
        chunk[s] = kernlift_common(transfer->range, (kernlift_range){end - porter->step, end});
        is_last = porter->status || kernlift_is_empty(chunk[s]);
        if (!is_last)
            porter->status = kernlift_start_chunk(porter, chunk[s], slot, &event[s]);
    }
    if (porter->status)
        kernlift_driver_finish(porter->lane->queue);
    return 0;
}

/* Any thread can do all of the work, so a lane or thread that cannot be had costs speed only. */
KERNLIFT_LOCAL int kernlift_stage(const kernlift_transfer *transfer)
{
    kernlift_device *device = &kernlift_the_device;
    kernlift_porter porters[KERNLIFT_MOST_LANES];
    kernlift_int bytes = kernlift_bytes(transfer->range), taken = 0, count = 1;
    /* A thread is worth its start only for a whole chunk, which it then moves in pieces that overlap. */
    kernlift_int wanted =
        kernlift_min(bytes / kernlift_chunk_bytes(), KERNLIFT_MOST_PINNED / (2 * kernlift_slot_bytes()));
    wanted = kernlift_max(1, kernlift_min(wanted, device->sizes.copy_threads));
    kernlift_int step = kernlift_max(bytes / (8 * wanted), kernlift_chunk_bytes() / 4);
    step = kernlift_min(step, kernlift_chunk_bytes()) & -KERNLIFT_MASKED_BYTES;
    int status = kernlift_open_lane(&device->lanes[0]);
    if (status)
        return status;
    for (kernlift_int i = 0; i < wanted; i++)
        porters[i] = (kernlift_porter){transfer, &device->lanes[i], step, &taken, 0, 0};
    while (count < wanted && kernlift_thread_create(&porters[count].thread, 0, kernlift_port, &porters[count]) == 0)
        count++;
    kernlift_port(&porters[0]);
    while (count--) {
        if (count)
            kernlift_thread_join(porters[count].thread, 0);
        status = status ? status : porters[count].status;
    }
    return status;
}

KERNLIFT_LOCAL int kernlift_is_staged(const kernlift_transfer *transfer)
{
    return transfer->exchange || kernlift_bytes(transfer->range) >> 10 >= kernlift_the_device.sizes.staged_kb;
}

KERNLIFT_INTERNAL void kernlift_prepare_transfer(kernlift_task *task, const kernlift_transfer *transfer)
{
    if (kernlift_is_staged(transfer))
        kernlift_ok(task, kernlift_open_lane(&kernlift_the_device.lanes[0]), "pinning memory");
}

KERNLIFT_INTERNAL int kernlift_carry_out(kernlift_task *task, const kernlift_transfer *transfer)
{
    kernlift_device *device = &kernlift_the_device;
    kernlift_int bytes = kernlift_bytes(transfer->range);
    int is_staged = kernlift_is_staged(transfer);
    int is_timed = kernlift_global.stats_file || kernlift_global.logs;
    if (bytes < 1)
        return 1;
    if ((is_staged || is_timed) && !kernlift_finish(task))
        return 0;
    double start = is_timed ? kernlift_now_ms() : 0;
    int status = is_staged ? kernlift_stage(transfer)
                           : kernlift_send(device->queue, transfer, transfer->range,
                                           (char *)(transfer->range.first + transfer->shift),
                                           is_timed || !transfer->may_return_early, 0);
    /* A transfer that waits in the queue may report the failure of an earlier kernel. */
    device->faults += status && !is_staged;
    if (!kernlift_ok(task, status, transfer->is_upload ? "copying to the device" : "copying from the device"))
        return 0;
    double elapsed = is_timed ? kernlift_now_ms() - start : 0;
    bytes += kernlift_mask_bytes(transfer, bytes);
    *(transfer->is_upload ? &task->entry->bytes_to_device : &task->entry->bytes_from_device) += bytes;
    task->entry->transfer_ms += elapsed;
    KERNLIFT_LOG("%s: %ld bytes %s the device in %.3f ms", task->entry->name, bytes,
                 transfer->is_upload ? "to" : "from", elapsed);
    return 1;
}

KERNLIFT_INTERNAL int kernlift_exchange(kernlift_task *task, int is_upload, kernlift_handle buffer, kernlift_int offset,
                                        const void *host, kernlift_int bytes)
{
    kernlift_int address = (kernlift_int)host;
    kernlift_transfer transfer = {
        .is_upload = is_upload, .buffer = buffer, .origin = address - offset, .range = {address, address + bytes}};
    return kernlift_carry_out(task, &transfer);
}
