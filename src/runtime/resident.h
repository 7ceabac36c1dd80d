/* The inline half of resident regions: while a region holds nothing, each function tests a word and returns. */
#ifndef KERNLIFT_RESIDENT_H
#define KERNLIFT_RESIDENT_H

#include "kernlift.h"

/* Weak, so that the copies in a program's translation units are one runtime. */
#define KERNLIFT_SHARED __attribute__((__weak__))
#define KERNLIFT_ENTRY __attribute__((__weak__, __cold__))

enum { KERNLIFT_COUNTED_DEPTH = 8 };

/* Host addresses, from `first` up to but without `end`. */
typedef struct kernlift_range {
    kernlift_int first, end;
} kernlift_range;

typedef struct kernlift_thread {
    int depth; /* of open regions */
    int suspensions;
    int is_holding;
    int is_hopeful;            /* small calls may gain in this region */
    kernlift_range watched[2]; /* where the host's reads, and its writes, may matter; both ends are 0 if nowhere */
    struct kernlift_region *region;
    const char *place;
    double expected[KERNLIFT_COUNTED_DEPTH]; /* rounds at each depth, those of the outer regions included */
} kernlift_thread;

/* The entries below are called only once a launcher has changed this, so a file that has regions and no launcher
 * needs no implementation of them, whatever it is linked with. It does need this definition. */
KERNLIFT_SHARED __thread kernlift_thread kernlift_here;

KERNLIFT_ENTRY void kernlift_run_leave(void);
KERNLIFT_ENTRY void kernlift_run_notice(kernlift_int first, kernlift_int bytes, int is_write);
KERNLIFT_ENTRY void kernlift_run_overwritten(kernlift_int first, kernlift_int bytes);
KERNLIFT_ENTRY void kernlift_run_notice_object(kernlift_int inside, int is_write);
enum { KERNLIFT_WILL_READ, KERNLIFT_WILL_WRITE, KERNLIFT_HAS_WRITTEN };
/* For the bytes at first + i0 * stride0 + ... A write needs both of its events, and kernels between them must not
 * touch those bytes. */
KERNLIFT_ENTRY void kernlift_run_notice_box(kernlift_int first, int axes, const kernlift_axis *axis, int event);
KERNLIFT_ENTRY void kernlift_run_notice_all(int is_write);
/* `source` is 0 for a fill. */
KERNLIFT_ENTRY int kernlift_run_block(kernlift_int target, kernlift_int source, int byte, kernlift_int bytes);
KERNLIFT_ENTRY void kernlift_run_frees(kernlift_int block);
KERNLIFT_ENTRY void kernlift_run_wait(void);

KERNLIFT_INLINE void kernlift_expect(double calls)
{
    int level = kernlift_here.depth - 1;
    if (level >= 0 && level < KERNLIFT_COUNTED_DEPTH)
        kernlift_here.expected[level] = (level ? kernlift_here.expected[level - 1] : 1) * (calls > 1 ? calls : 1);
}

KERNLIFT_INLINE void kernlift_enter(const char *place)
{
    if (!kernlift_here.depth++) {
        kernlift_here.place = place;
        kernlift_here.is_hopeful = 1;
    }
    kernlift_expect(1);
}

KERNLIFT_INLINE void kernlift_leave(void)
{
    if (!kernlift_here.depth || --kernlift_here.depth)
        return;
    kernlift_here.is_hopeful = 0;
    if (kernlift_here.region)
        kernlift_run_leave();
}

KERNLIFT_INLINE void kernlift_suspend(void) { kernlift_here.suspensions++; }
KERNLIFT_INLINE void kernlift_resume(void) { kernlift_here.suspensions--; }

/* The notices take addresses as numbers, so that no compiler sees a read of what they point to. */
KERNLIFT_INLINE int kernlift_is_watched(kernlift_int first, kernlift_int bytes, int is_write)
{
    const kernlift_range *watched = &kernlift_here.watched[is_write];
    return watched->end && first >= 0 && first < watched->end && bytes > watched->first - first;
}

KERNLIFT_INLINE void kernlift_notice(kernlift_int first, kernlift_int bytes, int is_write)
{
    if (kernlift_is_watched(first, bytes, is_write))
        kernlift_run_notice(first, bytes, is_write);
}

KERNLIFT_INLINE void kernlift_host_reads(const void *first, kernlift_int bytes)
{
    kernlift_notice((kernlift_int)first, bytes, 0);
}

KERNLIFT_INLINE void kernlift_host_writes(const void *first, kernlift_int bytes)
{
    kernlift_notice((kernlift_int)first, bytes, 1);
}

KERNLIFT_INLINE void kernlift_host_wrote(const void *first, kernlift_int bytes)
{
    if (kernlift_here.watched[1].end)
        kernlift_run_overwritten((kernlift_int)first, bytes);
}

KERNLIFT_INLINE void kernlift_host_reads_object(const void *inside)
{
    if (kernlift_here.watched[0].end && inside)
        kernlift_run_notice_object((kernlift_int)inside, 0);
}

KERNLIFT_INLINE void kernlift_host_writes_object(const void *inside)
{
    if (kernlift_here.watched[1].end && inside)
        kernlift_run_notice_object((kernlift_int)inside, 1);
}

KERNLIFT_INLINE void kernlift_host_reads_all(void)
{
    if (kernlift_here.watched[0].end)
        kernlift_run_notice_all(0);
}

KERNLIFT_INLINE void kernlift_host_writes_all(void)
{
    if (kernlift_here.watched[1].end)
        kernlift_run_notice_all(1);
}

KERNLIFT_INLINE void kernlift_host_frees(const void *block)
{
    if (kernlift_here.watched[1].end && block)
        kernlift_run_frees((kernlift_int)block);
}

KERNLIFT_INLINE int kernlift_memset(void *first, int byte, kernlift_int bytes)
{
    return bytes > 0 && kernlift_is_watched((kernlift_int)first, bytes, 1) &&
           kernlift_run_block((kernlift_int)first, 0, byte, bytes);
}

KERNLIFT_INLINE int kernlift_memcpy(void *first, const void *from, kernlift_int bytes)
{
    return bytes > 0 && from &&
           (kernlift_is_watched((kernlift_int)first, bytes, 1) || kernlift_is_watched((kernlift_int)from, bytes, 0)) &&
           kernlift_run_block((kernlift_int)first, (kernlift_int)from, 0, bytes);
}

KERNLIFT_INLINE void kernlift_host_waits(void)
{
    if (kernlift_here.is_holding)
        kernlift_run_wait();
}

#endif
