void kernlift_add_double(__global double *cell, double term)
{
#ifdef cl_nv_pragma_unroll
    asm volatile("red.global.add.f64 [%0], %1;" : : "l"(cell), "d"(term) : "memory");
#else
    ulong seen, found = 0;
    do {
        seen = found;
        found = atom_cmpxchg((__global ulong *)cell, seen, as_ulong(as_double(seen) + term));
    } while (found != seen);
#endif
}

void kernlift_add_local_double(__local double *cell, double term)
{
    ulong seen, found = 0;
    do {
        seen = found;
        found = atom_cmpxchg((__local ulong *)cell, seen, as_ulong(as_double(seen) + term));
    } while (found != seen);
}
