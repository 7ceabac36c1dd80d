void kernlift_add_float(__global float *cell, float term)
{
#ifdef cl_nv_pragma_unroll
    /* This flushes denormals, which cannot matter beside a term of this size. */
    if (fabs(term) >= 0x1p-100f) {
        asm volatile("red.global.add.f32 [%0], %1;" : : "l"(cell), "f"(term) : "memory");
        return;
    }
#endif
    uint seen, found = term == 0 ? as_uint(-0.0f) : 0;
    do {
        seen = found;
        found = atomic_cmpxchg((__global uint *)cell, seen, as_uint(as_float(seen) + term));
    } while (found != seen && term != 0);
}

void kernlift_add_local_float(__local float *cell, float term)
{
    uint seen, found = 0;
    do {
        seen = found;
        found = atomic_cmpxchg((__local uint *)cell, seen, as_uint(as_float(seen) + term));
    } while (found != seen);
}
