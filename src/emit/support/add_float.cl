void kernlift_add_float(__global float *cell, float term)
{
#ifdef cl_nv_pragma_unroll
    asm volatile("red.global.add.f32 [%0], %1;" : : "l"(cell), "f"(term) : "memory");
#else
    uint seen, found = 0;
    do {
        seen = found;
        found = atomic_cmpxchg((__global uint *)cell, seen, as_uint(as_float(seen) + term));
    } while (found != seen);
#endif
}

void kernlift_add_local_float(__local float *cell, float term)
{
    uint seen, found = 0;
    do {
        seen = found;
        found = atomic_cmpxchg((__local uint *)cell, seen, as_uint(as_float(seen) + term));
    } while (found != seen);
}
