/* The threads that move large transfers through pinned memory.
 *
 * A driver copies ordinary memory through pinned memory of its own, on one thread, at a fraction of the link's speed.
 * So a large transfer is cut into chunks, which several porters take in turn. Each has a queue and two pinned slots,
 * and fills or empties one slot while the other crosses the link. The thread that awaits a transfer is a porter too,
 * so a lane or thread that cannot be had costs speed only. OpenCL 1.2 leaves it undefined what happens when several
 * queues change one buffer, so on an unfamiliar driver all porters share the first lane's queue. */
#include "device.h"

enum {
    KERNLIFT_MOST_PINNED = 64 << 20,
    KERNLIFT_MASKED_BYTES = 64 /* the most that one byte of a mask stands for */
};

/* What is in a slot. */
typedef struct kernlift_load_of_slot {
    kernlift_transfer *transfer;
    kernlift_range chunk;
    kernlift_handle event;
    int status;
} kernlift_load_of_slot;

KERNLIFT_LOCAL kernlift_int kernlift_chunk_bytes(void) { return kernlift_the_device.sizes.copy_chunk_kb << 10; }
/* A slot holds a chunk, then its mask. */
KERNLIFT_LOCAL kernlift_int kernlift_slot_bytes(void) { return kernlift_chunk_bytes() / 8 * 9; }

/* The porters of an unfamiliar driver share a queue, and some drivers, Oclgrind among them, do not guard theirs. */
KERNLIFT_LOCAL void kernlift_take_queue(void)
{
    if (!kernlift_the_device.facts.is_familiar)
        kernlift_mutex_lock(&kernlift_the_device.crew.lock);
}

KERNLIFT_LOCAL void kernlift_leave_queue(void)
{
    if (!kernlift_the_device.facts.is_familiar)
        kernlift_mutex_unlock(&kernlift_the_device.crew.lock);
}

KERNLIFT_LOCAL int kernlift_open_lane(kernlift_lane *lane)
{
    kernlift_take_queue();
    int status = lane->queue ? 0 : kernlift_driver_new_queue(0, &lane->queue);
    if (!status && !lane->pinned.memory)
        status = kernlift_driver_pin(lane->queue, 2 * kernlift_slot_bytes(), &lane->pinned);
    kernlift_leave_queue();
    return status;
}

KERNLIFT_LOCAL void kernlift_use_slot(const kernlift_transfer *transfer, kernlift_range chunk, char *slot)
{
    char *host = (char *)(chunk.first + transfer->shift);
    if (transfer->exchange)
        transfer->exchange(transfer, chunk, slot, (unsigned char *)slot + kernlift_chunk_bytes());
    else
        kernlift_move(transfer->is_upload ? slot : host, transfer->is_upload ? host : slot, kernlift_bytes(chunk));
}

KERNLIFT_LOCAL void kernlift_start_chunk(kernlift_handle queue, kernlift_load_of_slot *load, char *slot)
{
    const kernlift_transfer *transfer = load->transfer;
    kernlift_range chunk = load->chunk;
    if (transfer->is_upload)
        kernlift_use_slot(transfer, chunk, slot);
    kernlift_take_queue();
    if (transfer->mask)
        load->status = kernlift_driver_send(
            queue, 0, transfer->mask, kernlift_mask_bytes(transfer, chunk.first - transfer->range.first),
            slot + kernlift_chunk_bytes(), kernlift_mask_bytes(transfer, kernlift_bytes(chunk)), 0);
    if (!load->status)
        load->status = kernlift_driver_send(queue, transfer->is_upload ? KERNLIFT_UPLOAD : 0, transfer->buffer,
                                            chunk.first - transfer->origin, slot, kernlift_bytes(chunk), &load->event);
    kernlift_leave_queue();
}

KERNLIFT_LOCAL void kernlift_end_chunk(kernlift_handle queue, kernlift_load_of_slot *load, char *slot)
{
    kernlift_take_queue();
    if (load->event) {
        load->status = kernlift_driver_wait(load->event);
        kernlift_driver_drop_event(load->event);
    }
    if (load->status)
        kernlift_driver_finish(queue);
    kernlift_leave_queue();
    if (!load->status && !load->transfer->is_upload)
        kernlift_use_slot(load->transfer, load->chunk, slot);
}

/* This and the next two are called under the crew's lock. Half of the porters serve each direction first. */
KERNLIFT_LOCAL kernlift_transfer *kernlift_next_transfer(const kernlift_crew *crew, int is_upload)
{
    for (kernlift_transfer *transfer = crew->waiting; transfer; transfer = transfer->next)
        if (transfer->is_upload == is_upload)
            return transfer;
    return crew->waiting;
}

KERNLIFT_LOCAL kernlift_load_of_slot kernlift_take_chunk(kernlift_crew *crew, kernlift_transfer *transfer)
{
    kernlift_int first = transfer->range.first + transfer->taken;
    kernlift_range chunk = kernlift_common(transfer->range, (kernlift_range){first, first + transfer->step});
    transfer->taken += kernlift_bytes(chunk);
    for (kernlift_transfer **link = &crew->waiting; chunk.end == transfer->range.end && *link; link = &(*link)->next)
        if (*link == transfer) {
            *link = transfer->next;
            break;
        }
    return (kernlift_load_of_slot){transfer, chunk, 0, transfer->status};
}

KERNLIFT_LOCAL void kernlift_book_chunk(kernlift_crew *crew, kernlift_load_of_slot *load)
{
    kernlift_transfer *transfer = load->transfer;
    transfer->status = transfer->status ? transfer->status : load->status;
    transfer->done += kernlift_bytes(load->chunk);
    if (transfer->done == kernlift_bytes(transfer->range))
        kernlift_wake_all(&crew->has_news);
    load->transfer = 0;
}

/* Moves chunks until there are no more: of the one transfer, or of any. The crew's lock is held before and after. */
KERNLIFT_LOCAL void kernlift_port(kernlift_crew *crew, const kernlift_lane *lane, kernlift_transfer *only)
{
    kernlift_load_of_slot loads[2] = {{0}, {0}};
    for (int s = 0;; s = !s) {
        char *slot = lane->pinned.memory + s * kernlift_slot_bytes();
        if (loads[s].transfer) {
            kernlift_mutex_unlock(&crew->lock);
            kernlift_end_chunk(lane->queue, &loads[s], slot);
            kernlift_mutex_lock(&crew->lock);
            kernlift_book_chunk(crew, &loads[s]);
        }
        kernlift_transfer *transfer = only ? only : kernlift_next_transfer(crew, (lane - crew->lanes) % 2 == 0);
        if (transfer && transfer->taken < kernlift_bytes(transfer->range)) {
            loads[s] = kernlift_take_chunk(crew, transfer);
            kernlift_mutex_unlock(&crew->lock);
            if (!loads[s].status)
                kernlift_start_chunk(lane->queue, &loads[s], slot);
            kernlift_mutex_lock(&crew->lock);
        } else if (!loads[!s].transfer) {
            return;
        }
    }
}

KERNLIFT_LOCAL void *kernlift_serve(void *lane)
{
    kernlift_crew *crew = &kernlift_the_device.crew;
    int status = kernlift_open_lane(lane);
    kernlift_mutex_lock(&crew->lock);
    crew->unready--;
    kernlift_wake_all(&crew->has_news);
    while (!status && !crew->is_dismissed) {
        if (crew->waiting)
            kernlift_port(crew, lane, 0);
        else
            kernlift_sleep_on(&crew->has_work, &crew->lock);
    }
    kernlift_mutex_unlock(&crew->lock);
    return 0;
}

KERNLIFT_INTERNAL int kernlift_hire_porters(void)
{
    kernlift_crew *crew = &kernlift_the_device.crew;
    const kernlift_sizes *sizes = &kernlift_the_device.sizes;
    if (crew->count)
        return 0;
    kernlift_int wanted = kernlift_min(sizes->copy_threads, KERNLIFT_MOST_PINNED / (2 * kernlift_slot_bytes()));
    kernlift_mutex_init(&crew->lock, 0);
    kernlift_condition_init(&crew->has_work, 0);
    kernlift_condition_init(&crew->has_news, 0);
    kernlift_mutex_lock(&crew->lock);
    if (!kernlift_the_device.facts.is_familiar && kernlift_driver_new_queue(0, &crew->lanes[0].queue))
        wanted = 1;
    for (crew->count = 1; crew->count < wanted; crew->count++, crew->unready++) {
        kernlift_lane *lane = &crew->lanes[crew->count];
        lane->queue = crew->lanes[0].queue;
        if (kernlift_thread_create(&lane->thread, 0, kernlift_serve, lane))
            break;
    }
    kernlift_mutex_unlock(&crew->lock);
    return 1;
}

KERNLIFT_INTERNAL int kernlift_muster_porters(void)
{
    kernlift_crew *crew = &kernlift_the_device.crew;
    kernlift_hire_porters();
    int status = kernlift_open_lane(&crew->lanes[0]);
    kernlift_mutex_lock(&crew->lock);
    while (crew->unready)
        kernlift_sleep_on(&crew->has_news, &crew->lock);
    kernlift_mutex_unlock(&crew->lock);
    return status;
}

KERNLIFT_INTERNAL void kernlift_dismiss_porters(void)
{
    kernlift_crew *crew = &kernlift_the_device.crew;
    if (!crew->count)
        return;
    kernlift_mutex_lock(&crew->lock);
    crew->is_dismissed = 1;
    kernlift_wake_all(&crew->has_work);
    kernlift_mutex_unlock(&crew->lock);
    while (crew->count--) {
        const kernlift_lane *lane = &crew->lanes[crew->count];
        if (lane > crew->lanes)
            kernlift_thread_join(lane->thread, 0);
        if (lane->pinned.memory)
            kernlift_driver_unpin(lane->queue, lane->pinned);
        if (lane->queue && (lane == crew->lanes || lane->queue != crew->lanes[0].queue))
            kernlift_driver_drop_queue(lane->queue);
    }
    __builtin_memset(crew, 0, sizeof *crew);
}

KERNLIFT_INTERNAL void kernlift_give_to_porters(kernlift_transfer *transfer)
{
    kernlift_crew *crew = &kernlift_the_device.crew;
    kernlift_transfer **link = &crew->waiting;
    /* The driver takes about 20 us for a chunk whatever its size, one after another. */
    kernlift_int step = kernlift_max(kernlift_bytes(transfer->range) / 8, kernlift_chunk_bytes() / 4);
    transfer->step = kernlift_min(step, kernlift_chunk_bytes()) & -KERNLIFT_MASKED_BYTES;
    kernlift_mutex_lock(&crew->lock);
    while (*link)
        link = &(*link)->next;
    *link = transfer;
    if (transfer != crew->waiting || kernlift_bytes(transfer->range) > transfer->step)
        kernlift_wake_all(&crew->has_work);
    kernlift_mutex_unlock(&crew->lock);
}

KERNLIFT_INTERNAL int kernlift_join_porters(kernlift_transfer *transfer)
{
    kernlift_crew *crew = &kernlift_the_device.crew;
    kernlift_mutex_lock(&crew->lock);
    kernlift_port(crew, &crew->lanes[0], transfer);
    while (transfer->done < kernlift_bytes(transfer->range))
        kernlift_sleep_on(&crew->has_news, &crew->lock);
    kernlift_mutex_unlock(&crew->lock);
    return transfer->status;
}
