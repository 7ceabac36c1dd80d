/* The hardware's addition flushes denormals, which cannot matter beside a term of this size. */
void kernlift_add_float(float *cell, float term)
{
    if (fabsf(term) >= 0x1p-100f) {
        atomicAdd(cell, term);
        return;
    }
    int seen, found = term == 0 ? __float_as_int(-0.0f) : 0;
    do {
        seen = found;
        found = atomicCAS((int *)cell, seen, __float_as_int(__int_as_float(seen) + term));
    } while (found != seen && term != 0);
}

void kernlift_add_local_float(float *cell, float term)
{
    kernlift_add_float(cell, term);
}

void kernlift_add_double(double *cell, double term)
{
    atomicAdd(cell, term);
}

void kernlift_add_local_double(double *cell, double term)
{
    atomicAdd(cell, term);
}
