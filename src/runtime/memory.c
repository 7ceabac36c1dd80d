/* Host allocation. */
#include "support.h"

KERNLIFT_SHARED int kernlift_failed_allocations = 0;

KERNLIFT_LOCAL void *kernlift_count_failure(void *block)
{
    if (!block)
        __atomic_add_fetch(&kernlift_failed_allocations, 1, __ATOMIC_RELAXED);
    return block;
}

KERNLIFT_INTERNAL void *kernlift_allocate(kernlift_int bytes)
{
    return kernlift_count_failure(kernlift_calloc(1, (kernlift_size_t)kernlift_max(bytes, 1)));
}

KERNLIFT_INTERNAL int kernlift_grow(void *items, kernlift_int *room, kernlift_int wanted, kernlift_int item_bytes)
{
    kernlift_int grown = kernlift_max(kernlift_max(wanted, 8), 2 * *room);
    void *block;
    __builtin_memcpy(&block, items, sizeof block);
    block = kernlift_count_failure(kernlift_realloc(block, (kernlift_size_t)(grown * item_bytes)));
    if (!block)
        return 0;
    __builtin_memcpy(items, &block, sizeof block);
    *room = grown;
    return 1;
}

/* Not inlined into cold code, where compilers would choose a slow copy. */
__attribute__((__noinline__)) KERNLIFT_INTERNAL void kernlift_move(void *to, const void *from, kernlift_int bytes)
{
    if (bytes > 0)
        __builtin_memmove(to, from, (kernlift_size_t)bytes);
}
