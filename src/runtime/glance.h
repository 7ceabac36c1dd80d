/* The inline half of the interface. A call has no `state` during its glance, so that one which is too small for any
 * device costs a few instructions. From the rehearsal on, each function passes its work to the runtime proper. */
#ifndef KERNLIFT_GLANCE_H
#define KERNLIFT_GLANCE_H

#include "kernlift.h"

enum { KERNLIFT_STEP_REHEARSE, KERNLIFT_STEP_GLANCE, KERNLIFT_STEP_GLANCING, KERNLIFT_STEP_HOST };
/* Less work than this takes the host about as long as a device takes for an empty call; or in a region, for a launch.
 */
enum { KERNLIFT_TRIFLE = 400000, KERNLIFT_RESIDENT_TRIFLE = 60000, KERNLIFT_NEST_WORK = 100 };
enum { KERNLIFT_VECTOR_GAIN = 4, KERNLIFT_UNOPTIMISED_LOSS = 3 };

/* The step at which calls begin. */
extern KERNLIFT_SHARED int kernlift_first_step;

KERNLIFT_ENTRY int kernlift_run_attempt(kernlift_call *call);
KERNLIFT_ENTRY int kernlift_run_is_too_early(double work);
KERNLIFT_ENTRY int kernlift_run_commit(void *state);
KERNLIFT_ENTRY void kernlift_run_compare(void);
KERNLIFT_ENTRY int kernlift_run_require(void *state, int holds, const char *otherwise);
KERNLIFT_ENTRY int kernlift_run_refute(void *state, const char *claim);
KERNLIFT_ENTRY kernlift_int kernlift_run_size(void *state, const char *name);
KERNLIFT_ENTRY void kernlift_run_walks(void *state, double elements);
KERNLIFT_ENTRY void kernlift_run_in_turn(void *state, double steps);
KERNLIFT_ENTRY kernlift_array *kernlift_run_array(void *state, const char *name, const void *base, kernlift_int unit,
                                                  const char *layout);
KERNLIFT_ENTRY kernlift_array *kernlift_run_rows(const char *name, kernlift_array *table, kernlift_int stride,
                                                 kernlift_int offset, const char *layout);
KERNLIFT_ENTRY void kernlift_run_touch(kernlift_array *array, int how, kernlift_int first, int axes,
                                       const kernlift_axis *axis);
KERNLIFT_ENTRY void kernlift_run_probed(kernlift_array *array, int how);
KERNLIFT_ENTRY void kernlift_run_int_indexed(kernlift_array *array, kernlift_int scale);
KERNLIFT_ENTRY void kernlift_run_reads_ahead(kernlift_array *array);
KERNLIFT_ENTRY kernlift_int kernlift_run_bound(const kernlift_array *array, int is_end);
KERNLIFT_ENTRY int kernlift_run_extend(void *state, kernlift_array *array, int how, kernlift_int first_byte,
                                       kernlift_int end_byte);
KERNLIFT_ENTRY void kernlift_run_coincide(kernlift_array *a, kernlift_array *b);
KERNLIFT_ENTRY void kernlift_run_watch(void *state, const char *name, const void *cell, kernlift_int bytes, int how);
KERNLIFT_ENTRY void kernlift_run_needs_copies(void *state);
KERNLIFT_ENTRY void kernlift_run_contends(void *state);
KERNLIFT_ENTRY int kernlift_run_bind(void *state, double work, double host_share);
KERNLIFT_ENTRY void kernlift_run_release(void *state);
KERNLIFT_ENTRY void kernlift_run_within(kernlift_array *array, kernlift_int first_byte, kernlift_int end_byte);
KERNLIFT_ENTRY void kernlift_run_divisible(void *state, kernlift_int iterations, int is_last_resort);
KERNLIFT_ENTRY int kernlift_run_is_divided(void *state);
KERNLIFT_ENTRY void kernlift_run_steps(kernlift_array *array, kernlift_int step, kernlift_int first_byte,
                                       kernlift_int end_byte);
KERNLIFT_ENTRY kernlift_int kernlift_run_piece(void *state, kernlift_int done, kernlift_int iterations);
KERNLIFT_ENTRY kernlift_int kernlift_run_samples(void *state, kernlift_int iterations);
KERNLIFT_ENTRY void kernlift_run_sampled(void *state, double work);
KERNLIFT_ENTRY int kernlift_run_load(void *state, void *value, const void *cell, kernlift_int bytes, int use);
KERNLIFT_ENTRY int kernlift_run_store(void *state, const char *name, void *cell, const void *value, const char *layout);
KERNLIFT_ENTRY kernlift_scratch *kernlift_run_scratch(void *state, kernlift_int bytes, int zeroed);
KERNLIFT_ENTRY int kernlift_run_fetch(void *state, void *value, kernlift_scratch *from, kernlift_int offset,
                                      kernlift_int bytes, int use);
KERNLIFT_ENTRY int kernlift_run_map(void *state, const char *kernel, int dimensions, const kernlift_int *count,
                                    const kernlift_int *group, int args, const kernlift_arg *arg);
KERNLIFT_ENTRY int kernlift_run_ndrange(void *state, const char *kernel, int dimensions, const kernlift_int *count,
                                        const kernlift_int *group, int args, const kernlift_arg *arg);
KERNLIFT_ENTRY void kernlift_run_without_device(const kernlift_mark *mark, const char *reason);
KERNLIFT_ENTRY kernlift_int kernlift_run_group_size(void *state, const char *kernel, kernlift_int wanted,
                                                    kernlift_int local_bytes);
KERNLIFT_ENTRY int kernlift_run_groups(void *state, const char *kernel, kernlift_int groups, kernlift_int group_size,
                                       int args, const kernlift_arg *arg);
KERNLIFT_ENTRY kernlift_int kernlift_run_group_count(void *state, kernlift_int items, kernlift_int group_size);
KERNLIFT_ENTRY kernlift_int kernlift_run_lanes(void *state, kernlift_int rows, kernlift_int length, int is_contiguous);
KERNLIFT_ENTRY kernlift_int kernlift_run_tile_side(void *state, const kernlift_int *shape, kernlift_int least_side,
                                                   kernlift_int most_side, int may_split, kernlift_int *parts);
KERNLIFT_ENTRY int kernlift_run_probe(void *state, const char *kernel, kernlift_int items, int args,
                                      const kernlift_arg *arg);

KERNLIFT_INLINE void kernlift_begin(kernlift_call *call, kernlift_mark *mark)
{
    call->step =
        kernlift_here.is_holding ? KERNLIFT_STEP_REHEARSE : __atomic_load_n(&kernlift_first_step, __ATOMIC_RELAXED);
    /* After the load, across which a compiler would forget them. */
    call->mark = mark;
    call->state = 0;
    call->has_effects = call->is_vectorisable = 0;
    call->work = 0;
}

KERNLIFT_INLINE int kernlift_glances(kernlift_call *call)
{
    if (call->step != KERNLIFT_STEP_GLANCE)
        return 0;
    call->step = KERNLIFT_STEP_GLANCING;
    return 1;
}

KERNLIFT_INLINE int kernlift_attempt(kernlift_call *call)
{
    return kernlift_glances(call) || (call->step == KERNLIFT_STEP_REHEARSE && kernlift_run_attempt(call));
}

KERNLIFT_INLINE int kernlift_commit(kernlift_call *call) { return call->state && kernlift_run_commit(call->state); }

KERNLIFT_INLINE void kernlift_compare(void)
{
#ifdef KERNLIFT_VERIFY
    kernlift_run_compare();
#endif
}

/* Ends the glance in favour of a rehearsal. */
KERNLIFT_INLINE int kernlift_look_closer(kernlift_call *call)
{
    call->step = KERNLIFT_STEP_REHEARSE;
    return 0;
}

KERNLIFT_INLINE int kernlift_glance_at_result(kernlift_call *call, void *value, kernlift_int bytes, int use)
{
    __builtin_memset(value, 0, (unsigned long)bytes);
    return use < KERNLIFT_STEERS_ONCE || kernlift_look_closer(call);
}

KERNLIFT_INLINE int kernlift_require(kernlift_call *call, int holds, const char *otherwise)
{
    return call->state ? kernlift_run_require(call->state, holds, otherwise) : holds != 0;
}

KERNLIFT_INLINE int kernlift_verifying(void)
{
#ifdef KERNLIFT_VERIFY
    return 1;
#else
    return 0;
#endif
}

KERNLIFT_INLINE int kernlift_refute(kernlift_call *call, int is_false, const char *claim)
{
    return !kernlift_verifying() || !is_false || (call->state && kernlift_run_refute(call->state, claim));
}

KERNLIFT_INLINE kernlift_int kernlift_size(kernlift_call *call, const char *name)
{
    return call->state ? kernlift_run_size(call->state, name) : 0;
}

KERNLIFT_INLINE void kernlift_walks(kernlift_call *call, double elements)
{
    if (call->state)
        kernlift_run_walks(call->state, elements);
}

KERNLIFT_INLINE void kernlift_in_turn(kernlift_call *call, double steps)
{
    if (call->state)
        kernlift_run_in_turn(call->state, steps);
}

KERNLIFT_INLINE kernlift_array *kernlift_array_at(kernlift_call *call, const char *name, const void *base,
                                                  kernlift_int unit, const char *layout)
{
    return call->state ? kernlift_run_array(call->state, name, base, unit, layout) : 0;
}

KERNLIFT_INLINE kernlift_array *kernlift_rows_of(kernlift_call *call, const char *name, kernlift_array *table,
                                                 kernlift_int stride, kernlift_int offset, const char *layout)
{
    return call->state && table ? kernlift_run_rows(name, table, stride, offset, layout) : 0;
}

KERNLIFT_INLINE void kernlift_reads_ahead(kernlift_array *array)
{
    if (array)
        kernlift_run_reads_ahead(array);
}

KERNLIFT_INLINE void kernlift_touch(kernlift_array *array, int how, kernlift_int first, int axes,
                                    const kernlift_axis *axis)
{
    if (array)
        kernlift_run_touch(array, how, first, axes, axis);
}

KERNLIFT_INLINE void kernlift_probed(kernlift_array *array, int how)
{
    if (array)
        kernlift_run_probed(array, how);
}

KERNLIFT_INLINE void kernlift_int_indexed(kernlift_array *array, kernlift_int scale)
{
    if (array)
        kernlift_run_int_indexed(array, scale);
}

KERNLIFT_INLINE kernlift_int kernlift_first(kernlift_array *array) { return array ? kernlift_run_bound(array, 0) : 0; }
KERNLIFT_INLINE kernlift_int kernlift_end(kernlift_array *array) { return array ? kernlift_run_bound(array, 1) : 0; }

KERNLIFT_INLINE int kernlift_extend(kernlift_call *call, kernlift_array *array, int how, kernlift_int first_byte,
                                    kernlift_int end_byte)
{
    return !call->state || kernlift_run_extend(call->state, array, how, first_byte, end_byte);
}

KERNLIFT_INLINE void kernlift_may_coincide(kernlift_array *a, kernlift_array *b)
{
    if (a && b)
        kernlift_run_coincide(a, b);
}

KERNLIFT_INLINE void kernlift_watch(kernlift_call *call, const char *name, const void *cell, kernlift_int bytes,
                                    int how)
{
    if (call->state)
        kernlift_run_watch(call->state, name, cell, bytes, how);
}

KERNLIFT_INLINE void kernlift_needs_copies(kernlift_call *call)
{
    if (call->state)
        kernlift_run_needs_copies(call->state);
}

KERNLIFT_INLINE void kernlift_contends(kernlift_call *call)
{
    if (call->state)
        kernlift_run_contends(call->state);
}

KERNLIFT_INLINE void kernlift_vectorisable(kernlift_call *call) { call->is_vectorisable = 1; }

KERNLIFT_INLINE int kernlift_bind(kernlift_call *call, double work)
{
#ifdef __OPTIMIZE__
    double host_share = call->is_vectorisable ? 1.0 / KERNLIFT_VECTOR_GAIN : 1;
#else
    double host_share = KERNLIFT_UNOPTIMISED_LOSS;
#endif
    call->is_vectorisable = 0;
    if (call->state)
        return kernlift_run_bind(call->state, work, host_share);
    call->has_effects = 1;
    work = work * host_share + KERNLIFT_NEST_WORK;
    call->work += work;
    return call->work < KERNLIFT_RESIDENT_TRIFLE || (call->work < KERNLIFT_TRIFLE && !kernlift_here.is_hopeful) ||
           kernlift_run_is_too_early(work) || kernlift_look_closer(call);
}

KERNLIFT_INLINE void kernlift_release(kernlift_call *call)
{
    if (call->state)
        kernlift_run_release(call->state);
}

KERNLIFT_INLINE void kernlift_within(kernlift_array *array, kernlift_int first_byte, kernlift_int end_byte)
{
    if (array)
        kernlift_run_within(array, first_byte, end_byte);
}

KERNLIFT_INLINE void kernlift_divisible(kernlift_call *call, kernlift_int iterations, int is_last_resort)
{
    if (call->state)
        kernlift_run_divisible(call->state, iterations, is_last_resort);
}

KERNLIFT_INLINE int kernlift_is_divided(kernlift_call *call)
{
    return call->state && kernlift_run_is_divided(call->state);
}

KERNLIFT_INLINE void kernlift_steps(kernlift_array *array, kernlift_int step, kernlift_int first_byte,
                                    kernlift_int end_byte)
{
    if (array)
        kernlift_run_steps(array, step, first_byte, end_byte);
}

KERNLIFT_INLINE kernlift_int kernlift_next_piece(kernlift_call *call, kernlift_int done, kernlift_int iterations)
{
    return call->state ? kernlift_run_piece(call->state, done, iterations) : iterations - done;
}

KERNLIFT_INLINE kernlift_int kernlift_samples(kernlift_call *call, kernlift_int iterations)
{
    return call->state ? kernlift_run_samples(call->state, iterations) : 0;
}

/* Multiples of the golden ratio spread evenly, and fall in with no row length. */
KERNLIFT_INLINE kernlift_int kernlift_sample_at(kernlift_int sample, kernlift_int iterations)
{
    double fraction = (double)((unsigned long)(sample + 1) * 0x9e3779b97f4a7c15u >> 11) * 0x1p-53;
    return kernlift_min((kernlift_int)(fraction * (double)iterations), iterations - 1);
}

KERNLIFT_INLINE void kernlift_sampled(kernlift_call *call, double work) { kernlift_run_sampled(call->state, work); }

KERNLIFT_INLINE int kernlift_load(kernlift_call *call, void *value, const void *cell, kernlift_int bytes, int use)
{
    if (call->state)
        return kernlift_run_load(call->state, value, cell, bytes, use);
    if (call->has_effects)
        return kernlift_glance_at_result(call, value, bytes, use);
    __builtin_memcpy(value, cell, (unsigned long)bytes);
    return 1;
}

KERNLIFT_INLINE int kernlift_store(kernlift_call *call, const char *name, void *cell, const void *value,
                                   const char *layout)
{
    call->has_effects = 1;
    return !call->state || kernlift_run_store(call->state, name, cell, value, layout);
}

KERNLIFT_INLINE kernlift_scratch *kernlift_scratch_of(kernlift_call *call, kernlift_int bytes, int zeroed)
{
    return call->state ? kernlift_run_scratch(call->state, bytes, zeroed) : 0;
}

KERNLIFT_INLINE int kernlift_fetch(kernlift_call *call, void *value, kernlift_scratch *from, kernlift_int offset,
                                   kernlift_int bytes, int use)
{
    if (call->state)
        return kernlift_run_fetch(call->state, value, from, offset, bytes, use);
    /* A rehearsal would end here too, having seen no more work. */
    if (use >= KERNLIFT_STEERS_ONCE && call->work < KERNLIFT_RESIDENT_TRIFLE)
        return 0;
    return kernlift_glance_at_result(call, value, bytes, use);
}

enum { KERNLIFT_ARG_VALUE, KERNLIFT_ARG_ARRAY, KERNLIFT_ARG_SCRATCH, KERNLIFT_ARG_LOCAL };
enum { KERNLIFT_UNREAD_ARRAY = -1, KERNLIFT_UNREAD_ROWS = -2, KERNLIFT_ALIGNED_ARRAY = -3 }; /* in place of `bytes` */

KERNLIFT_INLINE kernlift_arg kernlift_value(const void *value, kernlift_int bytes)
{
    return (kernlift_arg){KERNLIFT_ARG_VALUE, value, bytes};
}

KERNLIFT_INLINE kernlift_arg kernlift_buffer(kernlift_array *array)
{
    return (kernlift_arg){KERNLIFT_ARG_ARRAY, array, 0};
}

KERNLIFT_INLINE kernlift_arg kernlift_aligned_buffer(kernlift_array *array)
{
    return (kernlift_arg){KERNLIFT_ARG_ARRAY, array, KERNLIFT_ALIGNED_ARRAY};
}

KERNLIFT_INLINE kernlift_arg kernlift_unread_buffer(kernlift_array *array)
{
    return (kernlift_arg){KERNLIFT_ARG_ARRAY, array, KERNLIFT_UNREAD_ARRAY};
}

KERNLIFT_INLINE kernlift_arg kernlift_table_buffer(kernlift_array *array)
{
    return (kernlift_arg){KERNLIFT_ARG_ARRAY, array, KERNLIFT_UNREAD_ROWS};
}

KERNLIFT_INLINE kernlift_arg kernlift_scratch_buffer(kernlift_scratch *scratch)
{
    return (kernlift_arg){KERNLIFT_ARG_SCRATCH, scratch, 0};
}

KERNLIFT_INLINE kernlift_arg kernlift_local(kernlift_int bytes) { return (kernlift_arg){KERNLIFT_ARG_LOCAL, 0, bytes}; }

KERNLIFT_INLINE int kernlift_map(kernlift_call *call, const char *kernel, int dimensions, const kernlift_int *count,
                                 const kernlift_int *group, int args, const kernlift_arg *arg)
{
    return !call->state || kernlift_run_map(call->state, kernel, dimensions, count, group, args, arg);
}

KERNLIFT_INLINE int kernlift_ndrange(kernlift_call *call, const char *kernel, int dimensions, const kernlift_int *count,
                                     const kernlift_int *group, int args, const kernlift_arg *arg)
{
    return !call->state || kernlift_run_ndrange(call->state, kernel, dimensions, count, group, args, arg);
}

KERNLIFT_INLINE void kernlift_has_no_original(const kernlift_call *call)
{
    if (!call->state)
        kernlift_run_without_device(call->mark, "this process offloads nothing");
}

KERNLIFT_INLINE kernlift_int kernlift_group_size(kernlift_call *call, const char *kernel, kernlift_int wanted,
                                                 kernlift_int local_bytes)
{
    return call->state ? kernlift_run_group_size(call->state, kernel, wanted, local_bytes) : wanted > 0 ? wanted : 64;
}

KERNLIFT_INLINE int kernlift_groups(kernlift_call *call, const char *kernel, kernlift_int groups,
                                    kernlift_int group_size, int args, const kernlift_arg *arg)
{
    return !call->state || kernlift_run_groups(call->state, kernel, groups, group_size, args, arg);
}

KERNLIFT_INLINE kernlift_int kernlift_group_count(kernlift_call *call, kernlift_int items, kernlift_int group_size)
{
    return call->state ? kernlift_run_group_count(call->state, items, group_size) : items > 0;
}

KERNLIFT_INLINE kernlift_int kernlift_lanes(kernlift_call *call, kernlift_int rows, kernlift_int length,
                                            int is_contiguous)
{
    return call->state ? kernlift_run_lanes(call->state, rows, length, is_contiguous) : 1;
}

KERNLIFT_INLINE kernlift_int kernlift_tile_side(kernlift_call *call, const kernlift_int *shape, kernlift_int least_side,
                                                kernlift_int most_side, int may_split, kernlift_int *parts)
{
    return call->state ? kernlift_run_tile_side(call->state, shape, least_side, most_side, may_split, parts) : 0;
}

KERNLIFT_INLINE int kernlift_probe(kernlift_call *call, const char *kernel, kernlift_int items, int args,
                                   const kernlift_arg *arg)
{
    return !call->state || kernlift_run_probe(call->state, kernel, items, args, arg);
}

#endif
