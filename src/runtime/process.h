/* What all calls of a process share: settings, messages and statistics. */
#ifndef KERNLIFT_PROCESS_H
#define KERNLIFT_PROCESS_H

#include "kernlift_api.h"
#include "support.h"

/* Name, value for a GPU, value for a CPU device, least and greatest value. docs/runtime.md says what each means. */
#define KERNLIFT_SIZE_TABLE(X)                                                                                         \
    KERNLIFT_LAUNCH_SIZES(X) KERNLIFT_TRANSFER_SIZES(X) KERNLIFT_MEMORY_SIZES(X) KERNLIFT_ESTIMATE_SIZES(X)

/* `kernlift tune` searches these for each call. */
#define KERNLIFT_LAUNCH_SIZES(X)                                                                                       \
    X(group, 256, 64, 1, 65536)                                                                                        \
    X(group_width, 64, 64, 1, 65536)                                                                                   \
    X(team, 256, 1, 1, 256)                                                                                            \
    X(lanes, 0, 1, 0, 256)                                                                                             \
    X(lane_elements, 32, 32, 2, 65536)                                                                                 \
    X(tile, 1, 0, 0, 2)                                                                                                \
    X(tile_side, 0, 0, 0, 128)                                                                                         \
    X(tile_parts, 0, 0, 0, 1024)                                                                                       \
    X(tile_narrowest, 24, 12, 1, 1L << 30)                                                                             \
    X(tile_shortest, 8, 8, 1, 1L << 30)                                                                                \
    X(tile_fewest, 24, 24, 1, 1L << 30)                                                                                \
    X(small_tile_percent, 150, 150, 1, 1000)                                                                           \
    X(blocks, 0, 1, 0, 2)                                                                                              \
    X(pairs, 1, 0, 0, 2)                                                                                               \
    X(pair_groups, 2048, 2048, 1, 65536)                                                                               \
    X(sweeps, 1, 0, 0, 2)                                                                                              \
    X(sweep_shortest, 16, 16, 1, 1L << 30)                                                                             \
    X(sweep_rows, 32768, 32768, 0, 1L << 30)                                                                           \
    X(turn, 1, 0, 0, 2)                                                                                                \
    X(turn_narrowest, 16, 16, 1, 1L << 30)                                                                             \
    X(strips, 1, 1, 0, 2)                                                                                              \
    X(flat_strips, 1, 0, 0, 1)                                                                                         \
    X(columns, 1, 1, 0, 2)                                                                                             \
    X(aligned, 1, 0, 0, 1)                                                                                             \
    X(strip_fewest, 1L << 20, 1L << 20, 1, 1L << 40)                                                                   \
    X(alternate, 1, 0, 0, 1)                                                                                           \
    X(wave_side, 64, 64, 1, 256)                                                                                       \
    X(wave_length, 64, 256, 1, 65536)                                                                                  \
    X(group_work, 24000, 0, 0, 1L << 18)                                                                               \
    X(least_group, 32, 1, 1, 65536)                                                                                    \
    X(shape_step, 2, 8, 2, 65536)                                                                                      \
    X(groups_per_unit, 24, 8, 1, 65536)                                                                                \
    X(most_groups, 65535, 65535, 1, 65535)

#define KERNLIFT_MEMORY_SIZES(X)                                                                                       \
    X(share_memory, 0, 1, 0, 1)                                                                                        \
    X(barriers, 1, 0, 0, 1)                                                                                            \
    X(pool_mb, 4096, 16, 0, 1L << 30)                                                                                  \
    X(resident_mb, 1L << 30, 1L << 30, 0, 1L << 30)                                                                    \
    X(device_kb, 1L << 40, 1L << 40, 1, 1L << 40)                                                                      \
    X(buffer_kb, 1L << 40, 1L << 40, 1, 1L << 40)

/* `kernlift tune` searches these for each device. */
#define KERNLIFT_TRANSFER_SIZES(X)                                                                                     \
    X(piece_kb, 32768, 1L << 40, 0, 1L << 40)                                                                          \
    X(piece_items, 262144, 262144, 1, 1L << 40)                                                                        \
    X(staged_kb, 2048, 1L << 40, 0, 1L << 40)                                                                          \
    X(copy_threads, 12, 4, 1, KERNLIFT_MOST_LANES)                                                                     \
    X(copy_chunk_kb, 2048, 256, 1, 8192)                                                                               \
    X(thin_ratio, 4, 64, 1, 1L << 20)

#define KERNLIFT_ESTIMATE_SIZES(X)                                                                                     \
    X(host_op_ps, 200, 200, 1, 1L << 40)                                                                               \
    X(host_mb_s, 12000, 12000, 1, 1L << 40)                                                                            \
    X(host_cache_kb, 32768, 32768, 0, 1L << 40)                                                                        \
    X(host_cache_mb_s, 64000, 64000, 1, 1L << 40)                                                                      \
    X(startup_us, 400000, 130000, 0, 1L << 40)                                                                         \
    X(launch_ns, 7000, 20000, 0, 1L << 40)                                                                             \
    X(wait_ns, 15000, 30000, 0, 1L << 40)                                                                              \
    X(step_ns, 400, 0, 0, 1L << 40)                                                                                    \
    X(link_mb_s, 24000, 6000, 1, 1L << 40)                                                                             \
    X(memory_mb_s, 500000, 15000, 1, 1L << 40)                                                                         \
    X(parallel_items, 8192, 1, 1, 1L << 40)                                                                            \
    X(item_percent, 5, 85, 1, 1L << 20)                                                                                \
    X(steered_repeats, 32, 32, 1, 1L << 20)

enum { KERNLIFT_MOST_LANES = 16 };

typedef struct kernlift_sizes {
#define KERNLIFT_SIZE_MEMBER(name, gpu, cpu, least, most) kernlift_int name;
    KERNLIFT_SIZE_TABLE(KERNLIFT_SIZE_MEMBER)
    int is_cpu;
    kernlift_int units;
} kernlift_sizes;

/* The books of one mark. */
typedef struct kernlift_entry {
    struct kernlift_entry *next;
    const char *name, *place;
    kernlift_int device_calls, host_calls, launches, max_work_items, bytes_to_device, bytes_from_device;
    kernlift_int empty_calls; /* those of the host calls that had nothing to launch */
    double kernel_ms, transfer_ms;
    kernlift_int futile_nests; /* rehearsed in calls that stayed on the host */
    kernlift_int repeats;      /* of the rehearsed work, in the latest call that was steered; 0 before it */
    int has_lost_in_region;    /* its latest rounds there were slower on the device */
    int was_on_device;
    kernlift_int iteration_work; /* as last sampled; 0 before that */
    void *verification;
} kernlift_entry;

enum { KERNLIFT_MODE_AUTO, KERNLIFT_MODE_ALWAYS, KERNLIFT_MODE_NEVER };

typedef struct kernlift_process {
    int readiness;
    kernlift_libc libc;
    int mode, logs, is_privileged;
    int has_gpu_node, has_server_cores;
    const char *stats_file;
    kernlift_int cores, host_threads; /* this process's share of the node */
    kernlift_int rank, ranks, local_rank, local_ranks;
    int is_rank; /* a launcher such as mpirun has started it */
    kernlift_text wished_sizes;
    kernlift_sizes assumed_sizes;
    const kernlift_sizes *sizes; /* the assumed ones, until the device has started */
    kernlift_mutex device_lock;
    kernlift_entry *entries;
    int has_warned, has_no_device, has_ended, guards_regions;
    kernlift_int savings_ns; /* that a started device would have brought so far */
    const char *device_name;
    double startup_ms, build_ms;
} kernlift_process;

extern KERNLIFT_SHARED kernlift_process kernlift_global;

#define KERNLIFT_GET(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define KERNLIFT_SET(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)
#define KERNLIFT_ADD(place, value) __atomic_add_fetch(&(place), value, __ATOMIC_RELAXED)

/* ---- process.c ---- */

/* Reads the settings once. 0: this process runs everything on the host, and keeps no books. */
KERNLIFT_INTERNAL int kernlift_start_process(void);
/* Lets calls start with a glance before any settings are read, unless one of them forbids it. True once at most. */
KERNLIFT_INTERNAL int kernlift_allow_glances(void);
/* Settles the sizes that hold until a device starts. */
KERNLIFT_INTERNAL void kernlift_assume_sizes(kernlift_process *process);
/* Null if the variable is unset or empty. */
KERNLIFT_INTERNAL const char *kernlift_setting(const char *name);
/* Fills a table of functions from names that each end in a null byte. */
KERNLIFT_INTERNAL void kernlift_note_handlers(void);
KERNLIFT_INTERNAL void kernlift_restore_handlers(void);
KERNLIFT_INTERNAL int kernlift_find_functions(void *library, const char *names, void *table);
KERNLIFT_INTERNAL double kernlift_now_ms(void);
/* One line on standard error. */
KERNLIFT_INTERNAL void kernlift_say(const char *format, ...) KERNLIFT_FORMAT(1);
#define KERNLIFT_LOG(...) (kernlift_global.logs ? kernlift_say(__VA_ARGS__) : (void)0)
/* Ends the program, after the caller has said why. */
KERNLIFT_INTERNAL void kernlift_stop(void);

/* ---- ranks.c, control.c ---- */

KERNLIFT_INTERNAL void kernlift_find_rank(kernlift_process *process);
/* Appends the file's name with this rank in it, if there are several or the name has "%r". */
KERNLIFT_INTERNAL void kernlift_print_own_file(kernlift_text *path, const char *name);
/* What the program itself has chosen in place of an environment variable, or null. */
KERNLIFT_INTERNAL const char *kernlift_wished_setting(const char *name);
KERNLIFT_INTERNAL void kernlift_take_wishes(void);
/* Linux 5.14 and later tell this without a fault. Elsewhere the answer is no. */
KERNLIFT_INTERNAL int kernlift_is_readable(kernlift_range range);

/* ---- files.c ---- */

/* Whether the file or folder is this user's, and nobody else may write it. */
KERNLIFT_INTERNAL int kernlift_is_private(const char *path);
KERNLIFT_INTERNAL int kernlift_read_file(const char *path, int must_be_private, kernlift_text *text);
/* Writes and closes a stream, which may be null. */
KERNLIFT_INTERNAL int kernlift_write_stream(void *stream, const kernlift_text *text);
/* Ends in a slash, or stays empty. */
KERNLIFT_INTERNAL void kernlift_executable_folder(kernlift_text *folder);

/* ---- sizes.c ---- */

KERNLIFT_INTERNAL void kernlift_default_sizes(kernlift_sizes *sizes, int is_cpu);
KERNLIFT_INTERNAL kernlift_int kernlift_size_named(const kernlift_sizes *sizes, const char *name);
/* Applies the tuning file, then KERNLIFT_SIZES. `device` and `kernel` select entries, and may be null. */
KERNLIFT_INTERNAL void kernlift_override_sizes(kernlift_sizes *sizes, const char *device, const char *kernel);

/* ---- stats.c ---- */

/* Null if memory is short. */
KERNLIFT_INTERNAL kernlift_entry *kernlift_entry_of(kernlift_mark *mark);
KERNLIFT_INTERNAL void kernlift_write_stats(void);

#endif
