/* What generated launchers call.
 *
 * A call of marked code is a transaction over the user's memory:
 *
 *     kernlift_call call;
 *     kernlift_begin(&call, &mark);
 *     while (kernlift_attempt(&call))
 *         saxpy_offload(&call, n, a, x, y);
 *     if (!kernlift_commit(&call)) {
 *         saxpy(n, a, x, y);
 *         kernlift_compare();
 *     }
 *
 * The first attempt may be a glance, all inline, which only adds up the work and leaves a trifle to the host. Next
 * comes a rehearsal: nothing touches a device, and the runtime learns the footprints, work and launches, and sees the
 * checks pass. If the device is worth it, a last attempt does the work. The offload function reaches user memory only
 * through this interface, so until kernlift_commit any attempt can be dropped.
 * A function that returns int returns 0 to end the attempt: the offload function must then return at once. */
#ifndef KERNLIFT_H
#define KERNLIFT_H

typedef long kernlift_int;

#define KERNLIFT_INLINE static __inline__ __attribute__((__unused__))

/* Keeps GCC from taking a pointer argument for a read. */
#if __GNUC__ >= 11 && !defined(__clang__)
#define KERNLIFT_NOTICE KERNLIFT_INLINE __attribute__((__access__(__none__, 1)))
#else
#define KERNLIFT_NOTICE KERNLIFT_INLINE
#endif

/* What a program needs of a device. */
enum {
    KERNLIFT_NEEDS_A_DEVICE = 256,        /* there is no C to run instead */
    KERNLIFT_PREFERS_ROUNDED_DIVIDE = 512, /* it needs that only of a device that has it */
    KERNLIFT_NEEDS_DOUBLE = 1,
    KERNLIFT_NEEDS_WIDE_ATOMICS = 2,
    KERNLIFT_NEEDS_FLOAT_DENORMALS = 4,
    KERNLIFT_NEEDS_ROUNDED_DIVIDE = 8 /* float divide and square root; also sets the build option */
};

/* One kernel file. Its first line ends in "interface KEY" and the comment's close. */
typedef struct kernlift_program {
    const char *file;          /* "foo.kernlift.cl" */
    const char *interface_key; /* hex digits */
    const char *const *lines;  /* the compiled-in copy: each line without its newline, then a null pointer */
    unsigned needs;
    void *state;
} kernlift_program;

/* One mark, and one entry of the statistics. Marks with the same name and place share the entry. */
typedef struct kernlift_mark {
    const char *name;
    const char *place; /* "foo.c:12" */
    kernlift_program *program;
    int is_exact; /* verification allows no tolerance */
    void *state;
    int host_threads; /* 1 if the original uses OpenMP */
    struct kernlift_origin *origin; /* null if the sources cannot have changed */
} kernlift_mark;

#ifdef _OPENMP
#define KERNLIFT_OPENMP 1
#else
#define KERNLIFT_OPENMP 0
#endif

typedef struct kernlift_call {
    kernlift_mark *mark;
    void *state;
    int step; /* this and the rest belong to the runtime */
    int has_effects, is_vectorisable;
    double work;
} kernlift_call;

KERNLIFT_INLINE void kernlift_begin(kernlift_call *call, kernlift_mark *mark);
KERNLIFT_INLINE int kernlift_attempt(kernlift_call *call);
/* The same, but only if the attempt is a glance. */
KERNLIFT_INLINE int kernlift_glances(kernlift_call *call);
/* Ends the call. 1: user memory holds the device's results. 0: it is unchanged, and the original must run. */
KERNLIFT_INLINE int kernlift_commit(kernlift_call *call);
/* Follows the original. Under KERNLIFT_VERIFY, where kernlift_commit keeps the device's results aside and returns
 * 0, it compares them for this thread's latest call. Otherwise it is empty. */
KERNLIFT_INLINE void kernlift_compare(void);

/* Comes before the commit if there is no original. It, or the commit, stops the program if the device is not used. */
KERNLIFT_INLINE void kernlift_has_no_original(const kernlift_call *call);

/* A run-time check. If it does not hold, the call goes to the host, and the log gives `otherwise`. */
KERNLIFT_INLINE int kernlift_require(kernlift_call *call, int holds, const char *otherwise);
/* A check that no team of OpenMP threads makes this call. */
KERNLIFT_INLINE int kernlift_is_alone(kernlift_call *call);
/* Whether this is a build with KERNLIFT_VERIFY. */
KERNLIFT_INLINE int kernlift_verifying(void);
/* Under verification, a claim of the user's that is false counts as a mismatch, and the call goes to the host. */
KERNLIFT_INLINE int kernlift_refute(kernlift_call *call, int is_false, const char *claim);
/* One of the named sizes of docs/runtime.md, such as "tile"; 0 if there is no such name. */
KERNLIFT_INLINE kernlift_int kernlift_size(kernlift_call *call, const char *name);

/* ---- Arrays ---- */

/* `layout` describes one element, for verification and for merging changes: a scalar such as "i8", "u32", "f64" or
 * "p" (a pointer), or "SIZE:" and members, such as "32:tag=i8@0,pos.x=f32@4,w=f64@8*3". */
typedef struct kernlift_array kernlift_array;

/* One array of the coming loop nest; `unit` is the bytes per step of the indices given for it. The handle lasts until
 * kernlift_release. It is only for passing on: running out of memory fails the next kernlift_bind. */
KERNLIFT_INLINE kernlift_array *kernlift_array_at(kernlift_call *call, const char *name, const void *base,
                                                  kernlift_int unit, const char *layout);
/* The rows of a pointer table: what the pointers at byte `offset` + k * `stride` of `table` point to, for any k.
 * Only kernlift_probe finds their extents. A table and all its rows share a buffer, and a kernel gets the outermost
 * table only. There each such pointer is replaced: 0 for null, else the row's window number in the high 24 bits
 * and, in the low 40, the signed distance in bytes from the pointer's own place to the row's element 0. */
KERNLIFT_INLINE kernlift_array *kernlift_rows_of(kernlift_call *call, const char *name, kernlift_array *table,
                                                 kernlift_int stride, kernlift_int offset, const char *layout);

enum {
    KERNLIFT_READ = 1,     /* the values from before the nest are needed */
    KERNLIFT_WRITE = 2,    /* exactly these elements are written */
    KERNLIFT_MAY_WRITE = 4 /* some elements in the span are; only those that change go back */
};

typedef struct kernlift_axis {
    kernlift_int count, stride; /* any stride; a count below 1 empties the box */
} kernlift_axis;

/* The nest touches the units first + i0 * stride0 + i1 * stride1 ..., for any number of axes. An array's window is
 * the span from its lowest to its highest touched unit: all of that may be read, and nothing beyond. */
KERNLIFT_INLINE void kernlift_touch(kernlift_array *array, int how, kernlift_int first, int axes,
                                    const kernlift_axis *axis);
/* The array's window grows by kernlift_probe. `how` is KERNLIFT_READ, with KERNLIFT_MAY_WRITE if it is written. */
KERNLIFT_INLINE void kernlift_probed(kernlift_array *array, int how);
/* No probe of the array can ask for bytes outside these. */
KERNLIFT_INLINE void kernlift_within(kernlift_array *array, kernlift_int first_byte, kernlift_int end_byte);
/* The call goes to the host unless the window, in bytes, lies within `scale` times the range of an int. */
KERNLIFT_INLINE void kernlift_int_indexed(kernlift_array *array, kernlift_int scale);
/* The window may go past the point where the original stops reading, as in `same = same && a[i] == b[i]`. The call
 * goes to the host unless all of it can be read. */
KERNLIFT_INLINE void kernlift_reads_ahead(kernlift_array *array);
/* The nest is also right if these two have the same base address. */
KERNLIFT_INLINE void kernlift_may_coincide(kernlift_array *a, kernlift_array *b);
/* The nest holds this cell in a variable, and with KERNLIFT_WRITE changes it. It counts in the overlap check only. */
KERNLIFT_INLINE void kernlift_watch(kernlift_call *call, const char *name, const void *cell, kernlift_int bytes,
                                    int how);
/* The nest's atomics store to cells that the original may only read, so it must not work in the host's memory. */
KERNLIFT_INLINE void kernlift_needs_copies(kernlift_call *call);
/* For the estimate: the nest's iterations update the same elements, with atomics. */
KERNLIFT_INLINE void kernlift_contends(kernlift_call *call);
/* For the estimate: a C compiler can run the nest's innermost loops in vectors. */
KERNLIFT_INLINE void kernlift_vectorisable(kernlift_call *call);
/* For the estimate: the coming launches take this many steps in turn, with a barrier after each. */
KERNLIFT_INLINE void kernlift_in_turn(kernlift_call *call, double steps);
/* For the estimate: the nest walks this many elements of arrays that it must probe. */
KERNLIFT_INLINE void kernlift_walks(kernlift_call *call, double elements);
/* Checks that nothing written overlaps another array, row or cell, and brings the arrays to the device.
 * `work` estimates the nest's scalar operations on one host core, at about a fifth of a nanosecond each. */
KERNLIFT_INLINE int kernlift_bind(kernlift_call *call, double work);
/* The window, in bytes from the array's base. Both are 0 if it is empty or not known yet. */
KERNLIFT_INLINE kernlift_int kernlift_first(kernlift_array *array);
KERNLIFT_INLINE kernlift_int kernlift_end(kernlift_array *array);
/* At any point after kernlift_bind, adds these bytes to an array that is probed, for the launches that follow, and
 * checks overlaps again. `how` is KERNLIFT_WRITE, or KERNLIFT_READ with KERNLIFT_MAY_WRITE if they are written. */
KERNLIFT_INLINE int kernlift_extend(kernlift_call *call, kernlift_array *array, int how, kernlift_int first_byte,
                                    kernlift_int end_byte);
/* Ends the nest: its arrays, cells and scratch buffers are forgotten, and what it wrote waits for the commit. */
KERNLIFT_INLINE void kernlift_release(kernlift_call *call);

/* ---- Pieces and samples, for a nest that is one parallel loop ---- */

/* Before kernlift_bind: the launcher can run this many iterations in pieces. If its kernel for those is much slower,
 * that is a last resort. After it: whether the launcher must. */
KERNLIFT_INLINE void kernlift_divisible(kernlift_call *call, kernlift_int iterations, int is_last_resort);
KERNLIFT_INLINE int kernlift_is_divided(kernlift_call *call);
/* Iteration k touches only bytes of the array from k * step + first_byte up to k * step + end_byte. */
KERNLIFT_INLINE void kernlift_steps(kernlift_array *array, kernlift_int step, kernlift_int first_byte,
                                    kernlift_int end_byte);
/* How many iterations the next launches are to run, after the first `done`. It frees the scratch memory of the piece
 * before, and ends the attempt by returning 0. */
KERNLIFT_INLINE kernlift_int kernlift_next_piece(kernlift_call *call, kernlift_int done, kernlift_int iterations);
/* After kernlift_bind: how many iterations the launcher should try on the host, if any; which is sample number
 * `sample`; and their work in all, which replaces the guess. */
KERNLIFT_INLINE kernlift_int kernlift_samples(kernlift_call *call, kernlift_int iterations);
KERNLIFT_INLINE kernlift_int kernlift_sample_at(kernlift_int sample, kernlift_int iterations);
KERNLIFT_INLINE void kernlift_sampled(kernlift_call *call, double work);

/* ---- Single values ---- */

/* What a value from the device decides. A rehearsal has none: it reads zeros, or ends if the value steers. */
enum {
    KERNLIFT_RESULT,      /* nothing but results */
    KERNLIFT_CHECK,       /* whether the call goes on, as it does for zeros */
    KERNLIFT_STEERS_ONCE, /* branches, sizes or addresses, outside any host loop */
    KERNLIFT_STEERS = KERNLIFT_STEERS_ONCE + (1 << 20) /* the same, in or before a loop that may run any number of times */
};

/* The same in a loop that runs this many times at most. */
KERNLIFT_INLINE int kernlift_steers(kernlift_int rounds)
{
    return rounds < 2 ? KERNLIFT_STEERS_ONCE : rounds < 1 << 20 ? KERNLIFT_STEERS_ONCE + (int)rounds - 1 : KERNLIFT_STEERS;
}

/* Reads and writes user memory as the call has left it so far. `name` and `layout` are for verification.
 * A cell that already holds the stored bytes is not written. */
KERNLIFT_INLINE int kernlift_load(kernlift_call *call, void *value, const void *cell, kernlift_int bytes, int use);
KERNLIFT_INLINE int kernlift_store(kernlift_call *call, const char *name, void *cell, const void *value,
                                   const char *layout);

/* ---- Launches ---- */

typedef struct kernlift_scratch kernlift_scratch;

/* Device memory until kernlift_release. A lack of memory fails the launch that uses it. */
KERNLIFT_INLINE kernlift_scratch *kernlift_scratch_of(kernlift_call *call, kernlift_int bytes, int zeroed);
KERNLIFT_INLINE int kernlift_fetch(kernlift_call *call, void *value, kernlift_scratch *from, kernlift_int offset,
                                   kernlift_int bytes, int use);

typedef struct kernlift_arg {
    int kind;
    const void *pointer;
    kernlift_int bytes;
} kernlift_arg;

KERNLIFT_INLINE kernlift_arg kernlift_value(const void *value, kernlift_int bytes);
/* Two kernel parameters: the buffer, and a long with the bytes from its start to the array's base, which may lie
 * outside it. Addresses keep the host's alignment. An array with an empty window gets some buffer that is not null. */
KERNLIFT_INLINE kernlift_arg kernlift_buffer(kernlift_array *array);
/* The same, for a kernel that takes the base for a multiple of 16 where its build defines KERNLIFT_ALIGNED. */
KERNLIFT_INLINE kernlift_arg kernlift_aligned_buffer(kernlift_array *array);
/* The same, for a probe that computes addresses in the array but reads nothing from it. */
KERNLIFT_INLINE kernlift_arg kernlift_unread_buffer(kernlift_array *array);
/* The same, for one that reads the pointers of a table, and nothing from its innermost rows. */
KERNLIFT_INLINE kernlift_arg kernlift_table_buffer(kernlift_array *array);
KERNLIFT_INLINE kernlift_arg kernlift_scratch_buffer(kernlift_scratch *scratch);
KERNLIFT_INLINE kernlift_arg kernlift_local(kernlift_int bytes);

/* Queues at least count[0] x count[1] x count[2] independent work-items, which use get_global_id only; none if a count
 * is below 1. `group` is null, or the user's sizes for each dimension. */
KERNLIFT_INLINE int kernlift_map(kernlift_call *call, const char *kernel, int dimensions, const kernlift_int *count,
                                 const kernlift_int *group, int args, const kernlift_arg *arg);
/* The same for a kernel that depends on its groups. With `group`, they have exactly those sizes, and the counts are
 * rounded up to whole groups. Without it, there are exactly as many work-items as counted. */
KERNLIFT_INLINE int kernlift_ndrange(kernlift_call *call, const char *kernel, int dimensions, const kernlift_int *count,
                                     const kernlift_int *group, int args, const kernlift_arg *arg);
/* The largest power of two up to `wanted` that the kernel allows as its group size, with `local_bytes` of local
 * memory per item. At least 1. 0 wants the device's usual size, which is at most 256, and 1 on a CPU. */
KERNLIFT_INLINE kernlift_int kernlift_group_size(kernlift_call *call, const char *kernel, kernlift_int wanted,
                                                 kernlift_int local_bytes);
/* Queues `groups` one-dimensional work-groups, none if it is below 1. */
KERNLIFT_INLINE int kernlift_groups(kernlift_call *call, const char *kernel, kernlift_int groups,
                                    kernlift_int group_size, int args, const kernlift_arg *arg);
/* How many groups of that size it takes to give each of `items` a work-item, but no more than fill the device. */
KERNLIFT_INLINE kernlift_int kernlift_group_count(kernlift_call *call, kernlift_int items, kernlift_int group_size);
/* How many work-items should share each of `rows` rows of `length` elements: a power of two up to 256. */
KERNLIFT_INLINE kernlift_int kernlift_lanes(kernlift_call *call, kernlift_int rows, kernlift_int length,
                                            int is_contiguous);
/* The side of a contraction's tiles: 0 for none, 1 for a CPU's, else one of the two given. `shape` is its columns, rows,
 * planes and steps. If its sums may be split, `parts` can change from 1. */
KERNLIFT_INLINE kernlift_int kernlift_tile_side(kernlift_call *call, const kernlift_int *shape, kernlift_int least_side,
                                                kernlift_int most_side, int may_split, kernlift_int *parts);

/* Finds windows that depend on the data, at any point after kernlift_bind. It runs a kernel without side effects until
 * that misses nothing, growing windows to the bytes that it asked for and checking overlaps again each time. The kernel
 * loops over its `items` with any one-dimensional grid. Its first parameter, before `arg`, is a table of longs:
 *
 *     [0]           set to 1 by the kernel if it had to skip code for want of a value, so that it must run again
 *     [1 + 5 * w]   window w: first byte, end byte, origin, first byte wanted, end byte wanted
 *
 * Windows 0, 1, ... are the nest's arrays in the order of their creation (unused for kernlift_rows_of), and the rows
 * follow. Bytes count from the array's or row's base; an empty window has first = LONG_MAX and end = LONG_MIN. The
 * wanted range of an array starts empty, and the kernel widens it to all that it touches; that of a row starts as its
 * window. For a row, origin is the distance in bytes from the outermost table's base to the row's, on the device. */
KERNLIFT_INLINE int kernlift_probe(kernlift_call *call, const char *kernel, kernlift_int items, int args,
                                   const kernlift_arg *arg);

/* ---- Resident regions ---- */

/* While a region is open on a thread, kernlift_commit may leave results on the device, and inputs stay there. So host
 * code in it must give notice before it touches any memory that a marked call has touched, before such memory's life
 * ends, and before another thread may touch it. Regions nest, and leaving the outermost brings everything back. */
KERNLIFT_INLINE void kernlift_enter(const char *place);
KERNLIFT_INLINE void kernlift_leave(void);
/* Go around an original that may reach another marked call. It gives no notices, so that call must leave nothing on
 * the device. Where they cannot be placed, such an original must not run in a region. */
KERNLIFT_INLINE void kernlift_suspend(void);
KERNLIFT_INLINE void kernlift_resume(void);
/* After kernlift_enter: about how many times the region's loop repeats. */
KERNLIFT_INLINE void kernlift_expect(double calls);
/* The host is about to read these bytes; or to read and write them. */
KERNLIFT_NOTICE void kernlift_host_reads(const void *first, kernlift_int bytes);
KERNLIFT_NOTICE void kernlift_host_writes(const void *first, kernlift_int bytes);
/* The host has just overwritten these bytes, with no marked call or notice since. */
KERNLIFT_NOTICE void kernlift_host_wrote(const void *first, kernlift_int bytes);
/* Notice of any part of the object that the pointer points into, if it is not null. Its bounds are unknown, so
 * this reaches all memory of its kind: the stack; mappings and large allocations; or static data and small ones. */
KERNLIFT_NOTICE void kernlift_host_reads_object(const void *inside);
KERNLIFT_NOTICE void kernlift_host_writes_object(const void *inside);
/* The same for all memory. */
KERNLIFT_INLINE void kernlift_host_reads_all(void);
KERNLIFT_INLINE void kernlift_host_writes_all(void);
/* The host is about to pass this to `free`. */
KERNLIFT_NOTICE void kernlift_host_frees(const void *block);
/* These return 1 if they have done what `memset` or `memmove` would, on the device as far as it has the memory. A copy
 * may leave the target's values there, as a marked call does. After 0, the host must do it, and needs no notice. */
KERNLIFT_INLINE int kernlift_memset(void *first, int byte, kernlift_int bytes);
KERNLIFT_INLINE int kernlift_memcpy(void *first, const void *from, kernlift_int bytes);
/* Returns when the queued work has finished. */
KERNLIFT_INLINE void kernlift_host_waits(void);

/* ---- What generated code was made from; origin.c checks that it still is ---- */

typedef unsigned long kernlift_digest;

/* A run of a file's statements, declarations and directives. */
typedef struct kernlift_piece {
    kernlift_int length;
    kernlift_digest hash;
} kernlift_piece;

typedef struct kernlift_source {
    const char *path;             /* from the generated header's folder */
    kernlift_digest tally;        /* of the directives and statements that the origin's names make count */
    const kernlift_piece *pieces; /* up to one of length 0 */
} kernlift_source;

/* Where to look for the sources. */
typedef struct kernlift_home {
    const char *header, *header_in_project; /* the generated one, as the compiler named it and from the project's top */
    const char *source;                     /* the name of the file that includes it */
} kernlift_home;

/* What a mark's kernels, or all regions, were made from. In the lists, a space follows each name. */
typedef struct kernlift_origin {
    const char *macros;     /* each #define and #undef of these counts */
    const char *assigned;   /* a statement counts if it assigns one of these or takes its address */
    const char *named;      /* or if it names one of these */
    kernlift_digest function; /* unless this is 0, only statements in the function with this head count */
    int reads_strings;
    const kernlift_source *sources; /* up to one without a path */
    const kernlift_home *home;
    struct kernlift_origin *regions;
    int state;
} kernlift_origin;

/* ---- Arithmetic for checks, which never overflows or faults ---- */

/* Whether the product of the magnitudes, each at least 1, is below 2^56. */
KERNLIFT_INLINE int kernlift_modest(int factors, const double *factor);
/* Whether the box's axes reach distinct units for all distinct indices. */
KERNLIFT_INLINE int kernlift_distinct(int axes, const kernlift_axis *axis);
KERNLIFT_INLINE kernlift_int kernlift_min(kernlift_int a, kernlift_int b);
KERNLIFT_INLINE kernlift_int kernlift_max(kernlift_int a, kernlift_int b);
/* C's / and %, and division that rounds down. Each gives 0 for a divisor of 0. */
KERNLIFT_INLINE kernlift_int kernlift_quotient(kernlift_int a, kernlift_int b);
KERNLIFT_INLINE kernlift_int kernlift_remainder(kernlift_int a, kernlift_int b);
KERNLIFT_INLINE kernlift_int kernlift_floor(kernlift_int a, kernlift_int b);

#include "checks.h"
#include "resident.h"
#include "glance.h"

#endif
