/* OpenCL's memory, queues and commands. */
#include "api.h"

KERNLIFT_INTERNAL int kernlift_driver_new_buffer(kernlift_int bytes, void *host, kernlift_handle *buffer)
{
    unsigned long flags = KERNLIFT_CL_MEM_READ_WRITE | (host ? KERNLIFT_CL_MEM_USE_HOST_PTR : 0);
    int status = 0;
    kernlift_handle made = kernlift_cl.CreateBuffer(kernlift_cl.context, flags, (kernlift_size_t)bytes, host, &status);
    if (!status)
        *buffer = made;
    return status;
}

KERNLIFT_INTERNAL void kernlift_driver_drop_buffer(kernlift_handle buffer) { kernlift_cl.ReleaseMemObject(buffer); }

KERNLIFT_INTERNAL int kernlift_driver_pin(kernlift_handle queue, kernlift_int bytes, kernlift_pinned *pinned)
{
    unsigned long flags = KERNLIFT_CL_MEM_READ_WRITE | KERNLIFT_CL_MEM_ALLOC_HOST_PTR;
    int status = 0;
    kernlift_handle buffer = kernlift_cl.CreateBuffer(kernlift_cl.context, flags, (kernlift_size_t)bytes, 0, &status);
    if (status)
        return status;
    char *memory = kernlift_cl.EnqueueMapBuffer(queue, buffer, 1, KERNLIFT_CL_MAP_READ_WRITE, 0, (kernlift_size_t)bytes,
                                                0, 0, 0, &status);
    if (status)
        kernlift_cl.ReleaseMemObject(buffer);
    else
        *pinned = (kernlift_pinned){buffer, memory};
    return status;
}

KERNLIFT_INTERNAL void kernlift_driver_unpin(kernlift_handle queue, kernlift_pinned pinned)
{
    kernlift_cl.EnqueueUnmapMemObject(queue, pinned.handle, pinned.memory, 0, 0, 0);
    kernlift_cl.Finish(queue);
    kernlift_cl.ReleaseMemObject(pinned.handle);
}

KERNLIFT_INTERNAL int kernlift_driver_new_queue(int is_timed, kernlift_handle *queue)
{
    int status = 0;
    kernlift_handle made = kernlift_cl.CreateCommandQueue(kernlift_cl.context, kernlift_cl.device,
                                                          is_timed ? KERNLIFT_CL_QUEUE_PROFILING_ENABLE : 0, &status);
    if (!status)
        *queue = made;
    return status;
}

KERNLIFT_INTERNAL void kernlift_driver_drop_queue(kernlift_handle queue) { kernlift_cl.ReleaseCommandQueue(queue); }
KERNLIFT_INTERNAL int kernlift_driver_flush(kernlift_handle queue) { return kernlift_cl.Flush(queue); }

KERNLIFT_INTERNAL int kernlift_driver_finish(kernlift_handle queue)
{
    int status = kernlift_cl.Finish(queue);
    if (queue != kernlift_cl.watched_queue || !kernlift_cl.watched.count)
        return status;
    if (!status)
        status = kernlift_cl.WaitForEvents((unsigned)kernlift_cl.watched.count, kernlift_cl.watched.at);
    while (kernlift_cl.watched.count)
        kernlift_cl.ReleaseEvent(kernlift_cl.watched.at[--kernlift_cl.watched.count]);
    return status;
}

/* A command's event, if its queue is watched or the caller wants one. */
typedef struct kernlift_cl_receipt {
    kernlift_handle queue, *wanted, event;
} kernlift_cl_receipt;

KERNLIFT_LOCAL kernlift_handle *kernlift_cl_event_for(kernlift_cl_receipt *receipt)
{
    return receipt->wanted || receipt->queue == kernlift_cl.watched_queue ? &receipt->event : 0;
}

KERNLIFT_LOCAL int kernlift_cl_keep_receipt(kernlift_cl_receipt *receipt, int status)
{
    enum { out_of_host_memory = -6 };
    if (!status && receipt->queue == kernlift_cl.watched_queue) {
        if (!KERNLIFT_PUSH(kernlift_cl.watched, receipt->event)) {
            kernlift_cl.ReleaseEvent(receipt->event);
            return out_of_host_memory;
        }
        status = receipt->wanted ? kernlift_cl.RetainEvent(receipt->event) : 0;
    }
    if (!status && receipt->wanted)
        *receipt->wanted = receipt->event;
    return status;
}

KERNLIFT_INTERNAL int kernlift_driver_wait(kernlift_handle event) { return kernlift_cl.WaitForEvents(1, &event); }
KERNLIFT_INTERNAL void kernlift_driver_drop_event(kernlift_handle event) { kernlift_cl.ReleaseEvent(event); }

KERNLIFT_INTERNAL int kernlift_driver_send(kernlift_handle queue, int how, kernlift_handle buffer, kernlift_int offset,
                                           void *host, kernlift_int bytes, kernlift_handle *event)
{
    kernlift_size_t first = (kernlift_size_t)offset, count = (kernlift_size_t)bytes;
    unsigned blocks = (how & KERNLIFT_BLOCKING) != 0;
    kernlift_cl_receipt receipt = {queue, event, 0};
    kernlift_handle *made = kernlift_cl_event_for(&receipt);
    int status = how & KERNLIFT_UPLOAD
                     ? kernlift_cl.EnqueueWriteBuffer(queue, buffer, blocks, first, count, host, 0, 0, made)
                     : kernlift_cl.EnqueueReadBuffer(queue, buffer, blocks, first, count, host, 0, 0, made);
    /* The copy is to start while the caller does other work. */
    if (!status && event && (status = kernlift_cl.Flush(queue)))
        kernlift_cl.ReleaseEvent(receipt.event);
    status = kernlift_cl_keep_receipt(&receipt, status);
    /* What was read is used at once. */
    return !status && blocks && queue == kernlift_cl.watched_queue ? kernlift_driver_finish(queue) : status;
}

KERNLIFT_INTERNAL int kernlift_driver_copy(kernlift_handle queue, kernlift_handle to, kernlift_int to_offset,
                                           kernlift_handle from, kernlift_int from_offset, kernlift_int bytes)
{
    kernlift_cl_receipt receipt = {queue, 0, 0};
    int status = kernlift_cl.EnqueueCopyBuffer(queue, from, to, (kernlift_size_t)from_offset, (kernlift_size_t)to_offset,
                                               (kernlift_size_t)bytes, 0, 0, kernlift_cl_event_for(&receipt));
    return kernlift_cl_keep_receipt(&receipt, status);
}

KERNLIFT_INTERNAL int kernlift_driver_fill(kernlift_handle queue, kernlift_handle buffer, kernlift_int offset,
                                           kernlift_int bytes, unsigned word)
{
    kernlift_cl_receipt receipt = {queue, 0, 0};
    int status = kernlift_cl.EnqueueFillBuffer(queue, buffer, &word, sizeof word, (kernlift_size_t)offset,
                                               (kernlift_size_t)bytes, 0, 0, kernlift_cl_event_for(&receipt));
    return kernlift_cl_keep_receipt(&receipt, status);
}

KERNLIFT_INTERNAL int kernlift_driver_launch(kernlift_handle queue, kernlift_handle kernel, const kernlift_grid *grid,
                                             kernlift_handle *timer)
{
    kernlift_size_t first[3], items[3], group[3];
    for (int d = 0; d < 3; d++) {
        first[d] = (kernlift_size_t)grid->first[d];
        group[d] = (kernlift_size_t)grid->group[d];
        items[d] = (kernlift_size_t)grid->groups[d] * group[d];
    }
    kernlift_cl_receipt receipt = {queue, timer, 0};
    int status = kernlift_cl.EnqueueNDRangeKernel(queue, kernel, (unsigned)grid->dimensions,
                                                  first[0] | first[1] | first[2] ? first : 0, items, group, 0, 0,
                                                  kernlift_cl_event_for(&receipt));
    return kernlift_cl_keep_receipt(&receipt, status);
}

KERNLIFT_INTERNAL kernlift_int kernlift_driver_end_timer(kernlift_handle timer)
{
    kernlift_int start = 0, end = 0;
    int status =
        kernlift_cl.GetEventProfilingInfo(timer, KERNLIFT_CL_PROFILING_COMMAND_START, sizeof start, &start, 0) ||
        kernlift_cl.GetEventProfilingInfo(timer, KERNLIFT_CL_PROFILING_COMMAND_END, sizeof end, &end, 0);
    kernlift_cl.ReleaseEvent(timer);
    return status ? -1 : end - start;
}
