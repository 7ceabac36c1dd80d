/* CUDA's kernels, which get all their arguments with each launch.
 *
 * Local memory is one block, and a parameter that asks for some gets its offset there. After the last argument come
 * three longs with the grid's first global ids, which a kernel takes only if it needs them. */
#include "api.h"

typedef struct kernlift_cu_argument {
    kernlift_text value;
    kernlift_int local_bytes;
} kernlift_cu_argument;

typedef struct kernlift_cu_kernel {
    kernlift_handle function;
    KERNLIFT_LIST(kernlift_cu_argument) arguments;
    KERNLIFT_LIST(void *) pointers;
} kernlift_cu_kernel;

typedef struct kernlift_cu_timer {
    kernlift_handle start, end;
} kernlift_cu_timer;

KERNLIFT_LOCAL int kernlift_cu_find(kernlift_handle module, const char *name, kernlift_handle *function, int *threads,
                                    int *shared)
{
    int status = kernlift_cu.ModuleGetFunction(function, module, name);
    if (!status)
        status = kernlift_cu.FuncGetAttribute(threads, KERNLIFT_CU_FUNC_MAX_THREADS_PER_BLOCK, *function);
    return status ? status : kernlift_cu.FuncGetAttribute(shared, KERNLIFT_CU_FUNC_SHARED_SIZE_BYTES, *function);
}

KERNLIFT_INTERNAL int kernlift_driver_new_kernel(kernlift_handle program, const char *name, kernlift_handle *kernel,
                                                 kernlift_int *largest_group, kernlift_int *local_bytes)
{
    kernlift_handle function = 0;
    int threads = 0, shared = 0;
    int status = KERNLIFT_IN_CONTEXT(kernlift_cu_find(program, name, &function, &threads, &shared));
    kernlift_cu_kernel *made = status ? 0 : kernlift_allocate(KERNLIFT_SIZEOF(*made));
    if (!made)
        return status ? status : KERNLIFT_CU_OUT_OF_MEMORY;
    made->function = function;
    *kernel = made;
    *largest_group = threads;
    *local_bytes = shared;
    return 0;
}

KERNLIFT_INTERNAL void kernlift_driver_drop_kernel(kernlift_handle kernel)
{
    kernlift_cu_kernel *own = kernel;
    for (kernlift_int i = 0; i < own->arguments.count; i++)
        kernlift_free(own->arguments.at[i].value.at);
    kernlift_free(own->arguments.at);
    kernlift_free(own->pointers.at);
    kernlift_free(own);
}

KERNLIFT_INTERNAL int kernlift_driver_set_argument(kernlift_handle kernel, kernlift_int index, const void *value,
                                                   kernlift_int bytes)
{
    kernlift_cu_kernel *own = kernel;
    if (!KERNLIFT_RESERVE(own->arguments, index + 1))
        return KERNLIFT_CU_OUT_OF_MEMORY;
    while (own->arguments.count <= index)
        own->arguments.at[own->arguments.count++] = (kernlift_cu_argument){{0}, 0};
    kernlift_cu_argument *argument = &own->arguments.at[index];
    if (!KERNLIFT_RESERVE(argument->value, value ? bytes : KERNLIFT_SIZEOF(kernlift_int)))
        return KERNLIFT_CU_OUT_OF_MEMORY;
    argument->local_bytes = value ? 0 : bytes;
    if (value)
        kernlift_move(argument->value.at, value, bytes);
    return 0;
}

KERNLIFT_LOCAL int kernlift_cu_launch(kernlift_handle stream, kernlift_cu_kernel *kernel, kernlift_grid grid)
{
    kernlift_int count = kernel->arguments.count, local_bytes = 0;
    if (!KERNLIFT_RESERVE(kernel->pointers, count + 1))
        return KERNLIFT_CU_OUT_OF_MEMORY;
    for (kernlift_int i = 0; i < count; i++) {
        const kernlift_cu_argument *argument = &kernel->arguments.at[i];
        kernel->pointers.at[i] = argument->value.at;
        if (argument->local_bytes) {
            local_bytes = (local_bytes + 15) & -16;
            __builtin_memcpy(argument->value.at, &local_bytes, sizeof local_bytes);
            local_bytes += argument->local_bytes;
        }
    }
    kernel->pointers.at[count] = grid.first;
    return kernlift_cu.LaunchKernel(kernel->function, (unsigned)grid.groups[0], (unsigned)grid.groups[1],
                                    (unsigned)grid.groups[2], (unsigned)grid.group[0], (unsigned)grid.group[1],
                                    (unsigned)grid.group[2], (unsigned)local_bytes, stream, kernel->pointers.at, 0);
}

/* A timer that cannot be had does not fail its launch. */
KERNLIFT_LOCAL int kernlift_cu_launch_timed(kernlift_handle stream, kernlift_cu_kernel *kernel,
                                            const kernlift_grid *grid, kernlift_cu_timer *timer)
{
    if (timer)
        kernlift_cu_record(stream, 0, &timer->start);
    int status = kernlift_cu_launch(stream, kernel, *grid);
    if (timer && !status)
        kernlift_cu_record(stream, 0, &timer->end);
    return status;
}

KERNLIFT_INTERNAL int kernlift_driver_launch(kernlift_handle queue, kernlift_handle kernel, const kernlift_grid *grid,
                                             kernlift_handle *timer)
{
    kernlift_cu_timer *made = timer ? kernlift_allocate(KERNLIFT_SIZEOF(*made)) : 0;
    int status = KERNLIFT_IN_CONTEXT(kernlift_cu_launch_timed(queue, kernel, grid, made));
    if (status)
        kernlift_driver_end_timer(made);
    else if (timer)
        *timer = made;
    return status;
}

KERNLIFT_INTERNAL kernlift_int kernlift_driver_end_timer(kernlift_handle timer)
{
    kernlift_cu_timer own = timer ? *(kernlift_cu_timer *)timer : (kernlift_cu_timer){0, 0};
    float ms = 0;
    int is_read =
        own.start && own.end && KERNLIFT_IN_CONTEXT(kernlift_cu.EventElapsedTime(&ms, own.start, own.end)) == 0;
    if (own.start)
        kernlift_driver_drop_event(own.start);
    if (own.end)
        kernlift_driver_drop_event(own.end);
    kernlift_free(timer);
    return is_read ? (kernlift_int)((double)ms * 1e6) : -1;
}
