/* CUDA's memory, streams and copies. A buffer's handle is its address on the device. */
#include "api.h"

KERNLIFT_LOCAL kernlift_size_t kernlift_cu_address(kernlift_handle buffer, kernlift_int offset)
{
    return (kernlift_size_t)buffer + (kernlift_size_t)offset;
}

KERNLIFT_INTERNAL int kernlift_driver_new_buffer(kernlift_int bytes, void *host, kernlift_handle *buffer)
{
    kernlift_size_t address = 0;
    int status = host ? KERNLIFT_CU_NOT_SUPPORTED
                      : KERNLIFT_IN_CONTEXT(kernlift_cu.MemAlloc_v2(&address, (kernlift_size_t)bytes));
    if (!status)
        *buffer = (kernlift_handle)address;
    return status;
}

/* Freeing need not wait for the commands that use the memory. */
KERNLIFT_INTERNAL void kernlift_driver_drop_buffer(kernlift_handle buffer)
{
    (void)KERNLIFT_IN_CONTEXT((kernlift_cu.CtxSynchronize(), kernlift_cu.MemFree_v2(kernlift_cu_address(buffer, 0))));
}

KERNLIFT_INTERNAL int kernlift_driver_pin(kernlift_handle queue, kernlift_int bytes, kernlift_pinned *pinned)
{
    void *memory = 0;
    int status = KERNLIFT_IN_CONTEXT(kernlift_cu.MemHostAlloc(&memory, (kernlift_size_t)bytes, 0));
    (void)queue;
    if (!status)
        *pinned = (kernlift_pinned){memory, memory};
    return status;
}

KERNLIFT_INTERNAL void kernlift_driver_unpin(kernlift_handle queue, kernlift_pinned pinned)
{
    kernlift_driver_finish(queue);
    (void)KERNLIFT_IN_CONTEXT(kernlift_cu.MemFreeHost(pinned.memory));
}

KERNLIFT_INTERNAL int kernlift_driver_new_queue(int is_timed, kernlift_handle *queue)
{
    kernlift_handle made = 0;
    int status = KERNLIFT_IN_CONTEXT(kernlift_cu.StreamCreate(&made, KERNLIFT_CU_STREAM_NON_BLOCKING));
    (void)is_timed;
    if (!status)
        *queue = made;
    return status;
}

KERNLIFT_INTERNAL void kernlift_driver_drop_queue(kernlift_handle queue)
{
    if (queue != kernlift_cu.users_stream)
        (void)KERNLIFT_IN_CONTEXT(kernlift_cu.StreamDestroy_v2(queue));
}

/* A stream starts its commands unasked. */
KERNLIFT_INTERNAL int kernlift_driver_flush(kernlift_handle queue)
{
    (void)queue;
    return 0;
}

KERNLIFT_INTERNAL int kernlift_driver_finish(kernlift_handle queue)
{
    return KERNLIFT_IN_CONTEXT(kernlift_cu.StreamSynchronize(queue));
}

KERNLIFT_INTERNAL int kernlift_cu_record(kernlift_handle stream, unsigned flags, kernlift_handle *event)
{
    kernlift_handle made = 0;
    int status = kernlift_cu.EventCreate(&made, flags);
    if (!status && (status = kernlift_cu.EventRecord(made, stream)))
        kernlift_cu.EventDestroy_v2(made);
    if (!status)
        *event = made;
    return status;
}

KERNLIFT_INTERNAL int kernlift_driver_wait(kernlift_handle event)
{
    return KERNLIFT_IN_CONTEXT(kernlift_cu.EventSynchronize(event));
}

KERNLIFT_INTERNAL void kernlift_driver_drop_event(kernlift_handle event)
{
    (void)KERNLIFT_IN_CONTEXT(kernlift_cu.EventDestroy_v2(event));
}

KERNLIFT_INTERNAL int kernlift_driver_send(kernlift_handle queue, int how, kernlift_handle buffer, kernlift_int offset,
                                           void *host, kernlift_int bytes, kernlift_handle *event)
{
    kernlift_size_t address = kernlift_cu_address(buffer, offset), count = (kernlift_size_t)bytes;
    int status =
        KERNLIFT_IN_CONTEXT(how & KERNLIFT_UPLOAD ? kernlift_cu.MemcpyHtoDAsync_v2(address, host, count, queue)
                                                  : kernlift_cu.MemcpyDtoHAsync_v2(host, address, count, queue));
    if (!status && how & KERNLIFT_BLOCKING)
        status = kernlift_driver_finish(queue);
    if (!status && event)
        status = KERNLIFT_IN_CONTEXT(kernlift_cu_record(queue, KERNLIFT_CU_EVENT_DISABLE_TIMING, event));
    return status;
}

KERNLIFT_INTERNAL int kernlift_driver_copy(kernlift_handle queue, kernlift_handle to, kernlift_int to_offset,
                                           kernlift_handle from, kernlift_int from_offset, kernlift_int bytes)
{
    return KERNLIFT_IN_CONTEXT(kernlift_cu.MemcpyDtoDAsync_v2(
        kernlift_cu_address(to, to_offset), kernlift_cu_address(from, from_offset), (kernlift_size_t)bytes, queue));
}

KERNLIFT_INTERNAL int kernlift_driver_fill(kernlift_handle queue, kernlift_handle buffer, kernlift_int offset,
                                           kernlift_int bytes, unsigned word)
{
    return KERNLIFT_IN_CONTEXT(
        kernlift_cu.MemsetD32Async(kernlift_cu_address(buffer, offset), word, (kernlift_size_t)bytes / 4, queue));
}
