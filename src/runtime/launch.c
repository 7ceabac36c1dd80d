/* Group shapes and kernel arguments. */
#include "region.h"

KERNLIFT_LOCAL kernlift_kernel *kernlift_kernel_of(kernlift_run *run, const char *name)
{
    return kernlift_find_kernel(&run->task, run->mark->program, name, 1);
}

KERNLIFT_LOCAL int kernlift_are_aligned(int args, const kernlift_arg *arg)
{
    for (int i = 0; i < args; i++)
        if (arg[i].kind == KERNLIFT_ARG_ARRAY && arg[i].bytes == KERNLIFT_ALIGNED_ARRAY &&
            ((const kernlift_array *)arg[i].pointer)->position % 16)
            return 0;
    return 1;
}

KERNLIFT_LOCAL kernlift_int kernlift_power_of_two_in(kernlift_int limit)
{
    return limit < 2 ? 1 : 1L << (63 - __builtin_clzl((unsigned long)limit));
}

KERNLIFT_LOCAL int kernlift_pass(kernlift_run *run, kernlift_kernel *kernel, kernlift_int *index, kernlift_arg arg)
{
    kernlift_task *task = &run->task;
    kernlift_block *placeholder = &kernlift_the_device.placeholder;
    const kernlift_scratch *scratch = arg.pointer;
    const kernlift_array *array = arg.pointer;
    if (arg.kind == KERNLIFT_ARG_SCRATCH)
        return kernlift_set_parameter(task, kernel, index, &scratch->block.buffer, sizeof(kernlift_handle));
    if (arg.kind != KERNLIFT_ARG_ARRAY)
        return kernlift_set_parameter(task, kernel, index, arg.pointer, kernlift_max(arg.bytes, 1));
    if (!array->buffer && !placeholder->buffer && !kernlift_take_block(task, placeholder, 1))
        return 0;
    return kernlift_set_parameter(task, kernel, index, array->buffer ? &array->buffer : &placeholder->buffer,
                                  sizeof(kernlift_handle)) &&
           kernlift_set_parameter(task, kernel, index, &array->position, sizeof array->position);
}

KERNLIFT_INTERNAL int kernlift_launch(kernlift_run *run, const char *name, int dimensions, const kernlift_int *groups,
                                      const kernlift_int *group, kernlift_handle table, int args,
                                      const kernlift_arg *arg)
{
    int are_aligned = kernlift_are_aligned(args, arg);
    kernlift_kernel *kernel = kernlift_find_kernel(&run->task, run->mark->program, name, are_aligned);
    kernlift_entry *entry = run->task.entry;
    kernlift_int index = 0, items = 1;
    if (!kernel || (table && !kernlift_set_parameter(&run->task, kernel, &index, &table, sizeof table)))
        return 0;
    if (kernel->free_local_bytes < 0)
        return KERNLIFT_TROUBLE(&run->task, "%s needs more local memory than the device has", name);
    for (int i = 0; i < args; i++)
        if (!kernlift_pass(run, kernel, &index, arg[i]))
            return 0;
    for (int d = 0; d < 3; d++)
        if (__builtin_mul_overflow(items, groups[d], &items) || __builtin_mul_overflow(items, group[d], &items))
            return kernlift_decline(&run->task, "%s has too many work-items", name);
    kernlift_int earlier_commands = kernlift_the_device.commands;
    int is_queued = kernlift_enqueue(&run->task, kernel, dimensions, groups, group);
    int is_final = run->ledger.is_resident ? run->region->journal.is_irreversible : run->ledger.is_in_place;
    run->has_committed |= is_final && !table && kernlift_the_device.commands != earlier_commands;
    if (!is_queued)
        return 0;
    entry->launches++;
    entry->max_work_items = kernlift_max(entry->max_work_items, items);
    KERNLIFT_LOG("%s: launched %s, %ld x %ld x %ld groups of %ld x %ld x %ld", entry->name, name, groups[0], groups[1],
                 groups[2], group[0], group[1], group[2]);
    return 1;
}

/* Books a launch of the nest. */
KERNLIFT_LOCAL int kernlift_announce(kernlift_run *run, const char *name, double items)
{
    kernlift_forecast *forecast = &run->forecast;
    kernlift_int known = forecast->kernels.count;
    while (known > 0 && forecast->kernels.at[known - 1] != name)
        known--;
    if (!known)
        (void)KERNLIFT_PUSH(forecast->kernels, name);
    run->tally.launches++;
    if (items > run->nest.items)
        run->nest.items = items;
    if (items > run->nest.elements)
        run->nest.elements = items;
    return kernlift_before_launch(run);
}

/* Shrinks a size in steps while it is more than twice `count`. Few steps make few shapes, and some drivers compile
 * the kernel again for each. */
KERNLIFT_LOCAL kernlift_int kernlift_fit(kernlift_int size, kernlift_int count, kernlift_int step)
{
    while (size > 1 && size / 2 >= count)
        size = kernlift_max(1, size / step);
    return size;
}

KERNLIFT_LOCAL void kernlift_choose_group(const kernlift_kernel *kernel, const kernlift_int *count, kernlift_int *group)
{
    const kernlift_sizes *sizes = &kernel->sizes;
    kernlift_int left = kernlift_min(sizes->group, kernel->largest_group);
    double items = (double)count[0] * (double)count[1] * (double)count[2];
    /* A small grid is spread over more of the device. */
    while (left / sizes->shape_step >= sizes->least_group &&
           items < (double)(2 * left * kernlift_the_device.facts.units))
        left /= sizes->shape_step;
    kernlift_int whole = left;
    for (int d = 0; d < 3; left /= group[d++])
        group[d] = kernlift_fit(d ? left : kernlift_min(left, sizes->group_width), count[d], sizes->shape_step);
    if (group[0] == sizes->group_width)
        group[0] = kernlift_fit(whole / (group[1] * group[2]), count[0], sizes->shape_step);
}

KERNLIFT_ENTRY int kernlift_run_map(void *state, const char *name, int dimensions, const kernlift_int *count,
                                    const kernlift_int *chosen, int args, const kernlift_arg *arg)
{
    kernlift_run *run = state;
    kernlift_int items[3] = {1, 1, 1}, group[3] = {1, 1, 1}, groups[3];
    run->forecast.has_begun = 1;
    for (int d = 0; d < dimensions && d < 3; d++) {
        if (count[d] < 1)
            return !run->task.has_failed;
        items[d] = count[d];
        group[d] = chosen ? kernlift_max(1, chosen[d]) : 1;
    }
    if (!kernlift_announce(run, name, (double)items[0] * (double)items[1] * (double)items[2]) || !run->is_real)
        return !run->task.has_failed;
    const kernlift_kernel *kernel = kernlift_kernel_of(run, name);
    if (!kernel)
        return 0;
    if (!chosen)
        kernlift_choose_group(kernel, items, group);
    for (kernlift_int d = 0, left = kernel->largest_group; d < 3; left /= group[d++]) {
        group[d] = kernlift_min(group[d], kernlift_min(left, kernlift_the_device.facts.widest_group[d]));
        groups[d] = kernlift_divide_up(items[d], group[d]);
    }
    return kernlift_launch(run, name, dimensions, groups, group, 0, args, arg);
}

/* The largest size up to `most` that divides `count`. */
KERNLIFT_LOCAL kernlift_int kernlift_divisor_of(kernlift_int count, kernlift_int most)
{
    while (most > 1 && count % most)
        most--;
    return most;
}

KERNLIFT_ENTRY int kernlift_run_ndrange(void *state, const char *name, int dimensions, const kernlift_int *count,
                                        const kernlift_int *chosen, int args, const kernlift_arg *arg)
{
    kernlift_run *run = state;
    kernlift_int items[3] = {1, 1, 1}, group[3] = {1, 1, 1}, groups[3];
    if (!run->is_real)
        return kernlift_run_map(state, name, dimensions, count, chosen, args, arg);
    for (int d = 0; d < dimensions; d++) {
        if ((items[d] = count[d]) < 1)
            return !run->task.has_failed;
        group[d] = chosen ? chosen[d] : 1;
    }
    const kernlift_kernel *kernel = kernlift_kernel_of(run, name);
    if (!kernel)
        return 0;
    if (!chosen)
        kernlift_choose_group(kernel, items, group);
    for (kernlift_int d = 0, left = kernel->largest_group; d < 3; left /= group[d++]) {
        kernlift_int widest = kernlift_min(left, kernlift_the_device.facts.widest_group[d]);
        if (!chosen)
            group[d] = kernlift_divisor_of(items[d], kernlift_min(group[d], widest));
        if (group[d] > widest)
            return KERNLIFT_TROUBLE(&run->task, "the device cannot run %s in groups of that size", name);
        groups[d] = kernlift_divide_up(items[d], group[d]);
        /* A grid in several parts would repeat the group ids. */
        if (groups[d] > (d ? kernel->sizes.most_groups : KERNLIFT_WIDEST_GRID / group[0]))
            return KERNLIFT_TROUBLE(&run->task, "%s has too many work-groups", name);
    }
    kernlift_int room = kernel->free_local_bytes;
    for (int i = 0; i < args; i++)
        if (arg[i].kind == KERNLIFT_ARG_LOCAL && (room -= kernlift_max(arg[i].bytes, 1)) < 0)
            return KERNLIFT_TROUBLE(&run->task, "%s needs more local memory than the device has", name);
    return kernlift_announce(run, name, (double)items[0] * (double)items[1] * (double)items[2]) &&
           kernlift_launch(run, name, dimensions, groups, group, 0, args, arg);
}

KERNLIFT_ENTRY kernlift_int kernlift_run_group_size(void *state, const char *name, kernlift_int wanted,
                                                    kernlift_int local_bytes)
{
    kernlift_run *run = state;
    const kernlift_kernel *kernel = run->is_real && !run->task.has_failed ? kernlift_kernel_of(run, name) : 0;
    kernlift_int size = wanted > 0 ? wanted : kernel ? kernel->sizes.team : run->sizes->team;
    if (kernel)
        size = kernlift_min(size, kernlift_min(kernel->largest_group, kernlift_the_device.facts.widest_group[0]));
    if (kernel && (local_bytes > 0 || kernel->free_local_bytes < 0))
        size = kernlift_min(size, kernel->free_local_bytes / kernlift_max(local_bytes, 1));
    return kernlift_power_of_two_in(size);
}

KERNLIFT_ENTRY kernlift_int kernlift_run_group_count(void *state, kernlift_int items, kernlift_int group_size)
{
    kernlift_run *run = state;
    if ((double)items > run->nest.elements)
        run->nest.elements = (double)items;
    return kernlift_min(kernlift_divide_up(kernlift_max(items, 0), kernlift_max(group_size, 1)),
                        run->sizes->units * run->sizes->groups_per_unit);
}

KERNLIFT_ENTRY kernlift_int kernlift_run_lanes(void *state, kernlift_int rows, kernlift_int length, int is_contiguous)
{
    enum { sector_elements = 4, most_apart = 32, most = 256, items_per_unit = 1024 };
    const kernlift_sizes *sizes = ((const kernlift_run *)state)->sizes;
    kernlift_int lanes = sizes->units * items_per_unit / kernlift_max(rows, 1);
    if (sizes->lanes)
        return kernlift_power_of_two_in(sizes->lanes);
    if (is_contiguous)
        lanes = kernlift_max(lanes, kernlift_max(2 * (length - 1) / sizes->lane_elements, sector_elements));
    return kernlift_power_of_two_in(kernlift_min(kernlift_min(lanes, length), is_contiguous ? most : most_apart));
}

KERNLIFT_ENTRY kernlift_int kernlift_run_size(void *state, const char *name)
{
    return kernlift_size_named(((const kernlift_run *)state)->sizes, name);
}

KERNLIFT_ENTRY int kernlift_run_groups(void *state, const char *name, kernlift_int count, kernlift_int group_size,
                                       int args, const kernlift_arg *arg)
{
    kernlift_run *run = state;
    kernlift_int groups[3] = {count, 1, 1}, group[3] = {kernlift_max(group_size, 1), 1, 1};
    run->forecast.has_begun = 1;
    if (count < 1 || !kernlift_announce(run, name, (double)count * (double)group[0]))
        return !run->task.has_failed;
    /* An offset would not move the group ids, so this grid cannot be split. */
    if (count > KERNLIFT_WIDEST_GRID / group[0])
        return kernlift_decline(&run->task, "%s has too many work-groups", name);
    return !run->is_real || kernlift_launch(run, name, 1, groups, group, 0, args, arg);
}
