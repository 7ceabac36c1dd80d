/* The one device of a process, with its programs and buffers. All of it is used under the device lock. */
#ifndef KERNLIFT_DEVICE_H
#define KERNLIFT_DEVICE_H

#include "driver.h"

/* Who a piece of device work is for, and what has become of it. */
typedef struct kernlift_task {
    kernlift_entry *entry;
    const kernlift_sizes *sizes; /* for its kernels; null for the device's */
    int has_failed;
    int is_troubled; /* the fault is the device's, so the user hears of it */
    int is_short_of_memory; /* of the device's */
    int failed_allocations;
    kernlift_text reason;
} kernlift_task;

typedef struct kernlift_block {
    kernlift_handle buffer;
    kernlift_int bytes; /* 0 for a buffer over host memory */
} kernlift_block;

/* One copying thread's queue, and its two slots of pinned memory. */
typedef struct kernlift_lane {
    kernlift_handle queue;
    kernlift_pinned pinned;
    unsigned long thread;
} kernlift_lane;

/* The first lane is that of the thread with the device lock. The rest is guarded by `lock`. */
typedef struct kernlift_crew {
    kernlift_lane lanes[KERNLIFT_MOST_LANES];
    kernlift_int count, unready;
    int is_dismissed;
    kernlift_mutex lock;
    kernlift_condition has_work, has_news;
    struct kernlift_transfer *waiting; /* those with chunks that nobody has taken */
} kernlift_crew;

typedef struct kernlift_parameter {
    kernlift_int bytes; /* 0: unknown; negative: local memory */
    char value[16];
} kernlift_parameter;

typedef struct kernlift_kernel {
    struct kernlift_kernel *next;
    const char *name;
    kernlift_handle handle;
    int is_aligned;
    kernlift_int largest_group, free_local_bytes;
    kernlift_sizes sizes;
    const kernlift_sizes *base; /* from which those were made */
    KERNLIFT_LIST(kernlift_parameter) parameters; /* as last set */
    kernlift_int releases;                        /* the device's count at that time */
} kernlift_kernel;

/* A launch that is still to be timed. */
typedef struct kernlift_timing {
    kernlift_handle timer;
    kernlift_entry *entry;
    const char *kernel;
} kernlift_timing;

typedef struct kernlift_device {
    kernlift_candidate facts;
    kernlift_handle queue;
    kernlift_int sharers; /* the ranks that use it, this one included */
    struct kernlift_loaded *programs;
    kernlift_sizes sizes;
    KERNLIFT_LIST(kernlift_block) pool;
    kernlift_int pooled_bytes, held_bytes, releases;
    kernlift_block placeholder;
    kernlift_crew crew;
    KERNLIFT_LIST(kernlift_timing) events;
    kernlift_int queued_launches, commands;
    kernlift_int serial; /* the latest number given to anything that must be told from all earlier ones */
    kernlift_int faults; /* failures that may have damaged what the device holds */
} kernlift_device;

extern KERNLIFT_SHARED kernlift_device kernlift_the_device;

/* ---- task.c ---- */

/* These keep the first reason only, and return 0. */
KERNLIFT_INTERNAL int kernlift_decline(kernlift_task *task, const char *format, ...) KERNLIFT_FORMAT(2);
#define KERNLIFT_TROUBLE(task, ...) ((task)->is_troubled |= !(task)->has_failed, kernlift_decline(task, __VA_ARGS__))
/* Whether a driver's status is a success. */
KERNLIFT_INTERNAL int kernlift_ok(kernlift_task *task, int status, const char *action);
KERNLIFT_INTERNAL int kernlift_is_going(kernlift_task *task);

/* ---- choice.c, device.c ---- */

/* Loads the driver, lists its devices, and points to the one that the settings ask for, if there is one. */
KERNLIFT_INTERNAL const kernlift_candidate *kernlift_choose_device(kernlift_task *task, kernlift_candidates *list);
KERNLIFT_INTERNAL int kernlift_start_device(kernlift_task *task);

/* ---- sizes.c, tuning.c ---- */

#define KERNLIFT_CALL_LINE "call "

/* What a call does, whatever the sizes: its operations, and the bytes that its largest nest only reads, and writes. */
typedef struct kernlift_shape {
    double work, read, written;
} kernlift_shape;

/* A line of the tuning file with the sizes for one mark's calls of about one shape. */
typedef struct kernlift_tuned {
    const char *mark, *mark_end, *entries;
    kernlift_shape shape;
    kernlift_sizes sizes;
} kernlift_tuned;

typedef struct kernlift_tuning {
    kernlift_text file;
    const char *body;                    /* null without a usable file */
    KERNLIFT_LIST(kernlift_tuned) calls; /* those for the device */
} kernlift_tuning;

extern KERNLIFT_SHARED kernlift_tuning kernlift_the_tuning;

KERNLIFT_INTERNAL int kernlift_spells(const char *start, const char *end, const char *word);
KERNLIFT_INTERNAL void kernlift_read_tuning(void);
KERNLIFT_INTERNAL int kernlift_parse_call(const char *line, kernlift_tuned *tuned);
/* Applies the entries up to the end of the line. */
KERNLIFT_INTERNAL void kernlift_apply_entries(kernlift_sizes *sizes, const char *entries);
/* Gives the device's `call` lines their sizes, once its own are final. */
KERNLIFT_INTERNAL void kernlift_settle_calls(const kernlift_sizes *sizes);
/* Appends those that are worth a search, as JSON. */
KERNLIFT_INTERNAL void kernlift_list_sizes(kernlift_text *json, const kernlift_sizes *sizes);

/* ---- pool.c ---- */

KERNLIFT_INTERNAL int kernlift_take_block(kernlift_task *task, kernlift_block *block, kernlift_int bytes);
KERNLIFT_INTERNAL int kernlift_wrap_block(kernlift_task *task, kernlift_block *block, kernlift_range host);
/* Commands in the device's queue may still use the block. */
KERNLIFT_INTERNAL void kernlift_return_block(kernlift_block *block);
KERNLIFT_INTERNAL void kernlift_shrink_pool(kernlift_int bytes);

/* ---- structure.c, cache.c, program.c ---- */

/* Appends the source without its comments, layout and local names. */
KERNLIFT_INTERNAL void kernlift_append_structure(kernlift_text *key, const char *source);
/* Whether there is a folder to use. `path` gets the key's file. */
KERNLIFT_INTERNAL int kernlift_cache_path(kernlift_text *path, const kernlift_text *key);
KERNLIFT_INTERNAL kernlift_handle kernlift_load_cached(const char *path, const kernlift_text *key, unsigned needs);
KERNLIFT_INTERNAL void kernlift_save_cached(const char *path, const kernlift_text *key, const kernlift_text *binary);
/* Each is built again if it is needed. */
KERNLIFT_INTERNAL void kernlift_drop_programs(void);
/* Builds the program on first use. Null if it or the kernel cannot be had. */
KERNLIFT_INTERNAL kernlift_kernel *kernlift_find_kernel(kernlift_task *task, kernlift_program *program,
                                                        const char *name, int may_align);

/* ---- queue.c ---- */

enum { KERNLIFT_WIDEST_GRID = 0x7FFFFFFF };

/* A null `value` asks for local memory. Advances `index`. */
KERNLIFT_INTERNAL int kernlift_set_parameter(kernlift_task *task, kernlift_kernel *kernel, kernlift_int *index,
                                             const void *value, kernlift_int bytes);
KERNLIFT_INTERNAL int kernlift_enqueue(kernlift_task *task, kernlift_kernel *kernel, int dimensions,
                                       const kernlift_int *groups, const kernlift_int *group);
KERNLIFT_INTERNAL int kernlift_finish(kernlift_task *task);
KERNLIFT_INTERNAL int kernlift_copy_on_device(kernlift_task *task, kernlift_handle to, kernlift_int to_offset,
                                              kernlift_handle from, kernlift_int from_offset, kernlift_int bytes);

/* ---- helpers.c ---- */

/* Queues one of the runtime's own kernels. They take buffers, then longs. */
KERNLIFT_INTERNAL int kernlift_run_helper(kernlift_task *task, const char *name, kernlift_int items, int buffers,
                                          const kernlift_handle *buffer, int numbers, const kernlift_int *number);

/* ---- transfer.c ---- */

/* Bytes to move between the host and `buffer`. They have addresses, of which `origin` is the buffer's first byte. */
typedef struct kernlift_transfer {
    int is_upload;
    kernlift_handle buffer;
    kernlift_int origin;
    kernlift_range range;
    /* Fills or empties pinned memory that stands for a chunk of the range; called from several threads. If it is null,
     * the whole range is at its address plus `shift`. */
    void (*exchange)(const struct kernlift_transfer *transfer, kernlift_range chunk, char *bytes,
                     const unsigned char *mask);
    kernlift_int shift;
    const void *context;
    kernlift_handle mask; /* comes down beside the bytes, with one bit for each `grain` of them; or null */
    kernlift_int grain;
    int may_return_early; /* the host's bytes stay as they are until the queue is finished */
    /* The rest starts as zeros. */
    int has_started, status;
    double waited_ms;
    kernlift_int step, taken, done;
    struct kernlift_transfer *next;
} kernlift_transfer;

KERNLIFT_INLINE kernlift_int kernlift_mask_bytes(const kernlift_transfer *transfer, kernlift_int bytes)
{
    return transfer->mask ? kernlift_divide_up(bytes, 8 * transfer->grain) : 0;
}

/* Gets beforehand what the transfer cannot do without. */
KERNLIFT_INTERNAL void kernlift_prepare_transfer(kernlift_task *task, const kernlift_transfer *transfer);
/* Between these two, it may go on in the background. It comes after all that is in the device's queue. */
KERNLIFT_INTERNAL void kernlift_start_transfer(kernlift_task *task, kernlift_transfer *transfer);
KERNLIFT_INTERNAL void kernlift_end_transfer(kernlift_task *task, kernlift_transfer *transfer);
KERNLIFT_INTERNAL int kernlift_carry_out(kernlift_task *task, kernlift_transfer *transfer);
/* A plain transfer that is complete on return. */
KERNLIFT_INTERNAL int kernlift_exchange(kernlift_task *task, int is_upload, kernlift_handle buffer, kernlift_int offset,
                                        const void *host, kernlift_int bytes);

/* ---- porters.c ---- */

/* Starts their threads, which pin their memory in the background. True only the first time. */
KERNLIFT_INTERNAL int kernlift_hire_porters(void);
/* Waits until they are ready. This and kernlift_join_porters return the driver's status. */
KERNLIFT_INTERNAL int kernlift_muster_porters(void);
/* Ends their threads, and frees their queues and memory. No transfer may be under way. */
KERNLIFT_INTERNAL void kernlift_dismiss_porters(void);
KERNLIFT_INTERNAL void kernlift_give_to_porters(kernlift_transfer *transfer);
/* Helps with the transfer until it is done. */
KERNLIFT_INTERNAL int kernlift_join_porters(kernlift_transfer *transfer);

#endif
