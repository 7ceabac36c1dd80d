/* All that the runtime asks of a driver. A program links one implementation, such as that of the folder opencl.
 *
 * A function that returns int gives 0, or the driver's error code. It sets its results only if it succeeds. Commands in
 * one queue run in order. Several threads may work at once, each on queues and events of its own. */
#ifndef KERNLIFT_DRIVER_H
#define KERNLIFT_DRIVER_H

#include "process.h"

/* Any object of the driver. A buffer's handle is also its value as a kernel argument. */
typedef void *kernlift_handle;

/* ---- Devices ---- */

enum { KERNLIFT_MOST_DEVICES = 64 };
enum { KERNLIFT_CPU, KERNLIFT_ACCELERATOR, KERNLIFT_GPU };

typedef struct kernlift_candidate {
    kernlift_handle platform, device;
    int kind, is_usable;
    int is_unified;     /* its memory is the host's */
    /* It is known to do what OpenCL 1.2 does not promise: several queues may write disjoint ranges of a buffer at once,
     * a queue reports a failed command, and a CPU works in the host's memory without a mapping. */
    int is_familiar;
    unsigned abilities; /* KERNLIFT_NEEDS_... */
    kernlift_int units, memory_bytes, largest_buffer, local_bytes, widest_group[3];
    char name[256], platform_name[128];
    char version[256]; /* of all that affects a program's binary */
} kernlift_candidate;

typedef KERNLIFT_LIST(kernlift_candidate) kernlift_candidates;

/* "OpenCL" or "CUDA". */
KERNLIFT_INTERNAL const char *kernlift_driver_name(void);
KERNLIFT_INTERNAL int kernlift_driver_lacks_memory(int status);
/* Comes before all that follows. Null, or what is missing. */
KERNLIFT_INTERNAL const char *kernlift_driver_load(void);
/* Appends the devices of the platforms that are wanted. */
KERNLIFT_INTERNAL void kernlift_driver_list(kernlift_candidates *list,
                                            int (*is_wanted)(int index, int count, const char *platform));
/* Makes this the device of all that follows, and gives it a first queue. */
KERNLIFT_INTERNAL int kernlift_driver_open(const kernlift_candidate *device, int is_timed, kernlift_handle *queue);
/* The same for the device of the user's own queue, which then counts as the first. One that reorders is an error. */
KERNLIFT_INTERNAL int kernlift_driver_adopt(kernlift_handle queue, kernlift_candidate *device);
/* Comes after all objects are dropped, the first queue too. */
KERNLIFT_INTERNAL void kernlift_driver_close(void);

/* ---- Memory ---- */

/* `host` is null, or memory that a unified device is to work in. */
KERNLIFT_INTERNAL int kernlift_driver_new_buffer(kernlift_int bytes, void *host, kernlift_handle *buffer);
/* Queued commands may still use it. */
KERNLIFT_INTERNAL void kernlift_driver_drop_buffer(kernlift_handle buffer);

/* Host memory that crosses the link at full speed, and in the background. */
typedef struct kernlift_pinned {
    kernlift_handle handle;
    char *memory;
} kernlift_pinned;

/* Both may wait for the queue. */
KERNLIFT_INTERNAL int kernlift_driver_pin(kernlift_handle queue, kernlift_int bytes, kernlift_pinned *pinned);
KERNLIFT_INTERNAL void kernlift_driver_unpin(kernlift_handle queue, kernlift_pinned pinned);

/* ---- Queues and events ---- */

/* Only launches in a timed queue can have a timer. */
KERNLIFT_INTERNAL int kernlift_driver_new_queue(int is_timed, kernlift_handle *queue);
KERNLIFT_INTERNAL void kernlift_driver_drop_queue(kernlift_handle queue);
/* Starts what is queued; and waits for it, which fails if a command in the first queue has. */
KERNLIFT_INTERNAL int kernlift_driver_flush(kernlift_handle queue);
KERNLIFT_INTERNAL int kernlift_driver_finish(kernlift_handle queue);
KERNLIFT_INTERNAL int kernlift_driver_wait(kernlift_handle event);
KERNLIFT_INTERNAL void kernlift_driver_drop_event(kernlift_handle event);

/* ---- Copies ---- */

enum {
    KERNLIFT_UPLOAD = 1, /* otherwise from the buffer to the host */
    KERNLIFT_BLOCKING = 2
};

/* `event` is null, or gets one that happens when the copy is done. */
KERNLIFT_INTERNAL int kernlift_driver_send(kernlift_handle queue, int how, kernlift_handle buffer, kernlift_int offset,
                                           void *host, kernlift_int bytes, kernlift_handle *event);
/* The two ranges do not overlap. */
KERNLIFT_INTERNAL int kernlift_driver_copy(kernlift_handle queue, kernlift_handle to, kernlift_int to_offset,
                                           kernlift_handle from, kernlift_int from_offset, kernlift_int bytes);
/* The offset and the bytes are multiples of 4. */
KERNLIFT_INTERNAL int kernlift_driver_fill(kernlift_handle queue, kernlift_handle buffer, kernlift_int offset,
                                           kernlift_int bytes, unsigned word);

KERNLIFT_INLINE int kernlift_driver_clear(kernlift_handle queue, kernlift_handle buffer, kernlift_int bytes)
{
    return kernlift_driver_fill(queue, buffer, 0, bytes, 0);
}

/* ---- Programs and kernels ---- */

/* Appends all but the source and the device that decides a build's result. `needs` is KERNLIFT_NEEDS_... */
KERNLIFT_INTERNAL void kernlift_driver_build_key(unsigned needs, kernlift_text *key);
/* If it fails, `log` gets the compiler's words. `binary` is null, or gets bytes for kernlift_driver_restore if it can.
 */
KERNLIFT_INTERNAL int kernlift_driver_compile(const char *source, unsigned needs, kernlift_handle *program,
                                              kernlift_text *binary, kernlift_text *log);
KERNLIFT_INTERNAL int kernlift_driver_restore(const kernlift_text *binary, unsigned needs, kernlift_handle *program);
KERNLIFT_INTERNAL void kernlift_driver_drop_program(kernlift_handle program);

/* Also gives its largest group, and the local memory that it takes without its arguments. */
KERNLIFT_INTERNAL int kernlift_driver_new_kernel(kernlift_handle program, const char *name, kernlift_handle *kernel,
                                                 kernlift_int *largest_group, kernlift_int *local_bytes);
KERNLIFT_INTERNAL void kernlift_driver_drop_kernel(kernlift_handle kernel);
/* It holds for all later launches. A null `value` asks for local memory. */
KERNLIFT_INTERNAL int kernlift_driver_set_argument(kernlift_handle kernel, kernlift_int index, const void *value,
                                                   kernlift_int bytes);

/* All three of each are set, whatever the dimensions. */
typedef struct kernlift_grid {
    int dimensions;
    kernlift_int groups[3], group[3];
    kernlift_int first[3]; /* is added to the global ids, and not to the group ids */
} kernlift_grid;

/* `timer` is null, or gets one. */
KERNLIFT_INTERNAL int kernlift_driver_launch(kernlift_handle queue, kernlift_handle kernel, const kernlift_grid *grid,
                                             kernlift_handle *timer);
/* Drops the timer of a finished launch, and gives its nanoseconds, or a negative number. */
KERNLIFT_INTERNAL kernlift_int kernlift_driver_end_timer(kernlift_handle timer);

#endif
