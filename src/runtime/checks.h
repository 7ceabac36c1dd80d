/* The arithmetic of run-time checks. */
#ifndef KERNLIFT_CHECKS_H
#define KERNLIFT_CHECKS_H

#include "kernlift.h"

#if defined(_OPENMP) && defined(__APPLE__)
int kernlift_is_in_team(void) __asm__("_omp_in_parallel");
#elif defined(_OPENMP)
int kernlift_is_in_team(void) __asm__("omp_in_parallel");
#else
KERNLIFT_INLINE int kernlift_is_in_team(void) { return 0; }
#endif

KERNLIFT_INLINE int kernlift_is_alone(kernlift_call *call)
{
    return kernlift_require(call, !kernlift_is_in_team(), "a team of OpenMP threads shares its work");
}

KERNLIFT_INLINE kernlift_int kernlift_min(kernlift_int a, kernlift_int b) { return a < b ? a : b; }
KERNLIFT_INLINE kernlift_int kernlift_max(kernlift_int a, kernlift_int b) { return a > b ? a : b; }

KERNLIFT_INLINE unsigned long kernlift_magnitude(kernlift_int a)
{
    return a < 0 ? 0 - (unsigned long)a : (unsigned long)a;
}

KERNLIFT_INLINE kernlift_int kernlift_quotient(kernlift_int a, kernlift_int b)
{
    return b == 0 ? 0 : b == -1 ? (kernlift_int)(0 - (unsigned long)a) : a / b;
}

KERNLIFT_INLINE kernlift_int kernlift_remainder(kernlift_int a, kernlift_int b)
{
    return b == 0 || b == -1 ? 0 : a % b;
}

KERNLIFT_INLINE kernlift_int kernlift_floor(kernlift_int a, kernlift_int b)
{
    return kernlift_quotient(a, b) - (kernlift_remainder(a, b) != 0 && (a < 0) != (b < 0));
}

KERNLIFT_INLINE int kernlift_modest(int factors, const double *factor)
{
    const double limit = (double)(1L << 56);
    double product = 1;
    for (int i = 0; i < factors; i++) {
        double size = __builtin_fabs(factor[i]);
        if (!(size < limit))
            return 0;
        product *= size > 1 ? size : 1;
        if (!(product < limit))
            return 0;
    }
    return 1;
}

/* Each axis must step further than all the axes with shorter steps reach together. */
KERNLIFT_INLINE int kernlift_distinct(int axes, const kernlift_axis *axis)
{
    for (int i = 0; i < axes; i++)
        if (axis[i].count < 1)
            return 1;
    for (int i = 0; i < axes; i++) {
        unsigned long step = kernlift_magnitude(axis[i].stride), reach = 0, part;
        if (axis[i].count == 1)
            continue;
        for (int j = 0; j < axes; j++) {
            unsigned long other = kernlift_magnitude(axis[j].stride);
            if (j != i && other <= step &&
                (__builtin_mul_overflow(other, (unsigned long)axis[j].count - 1, &part) ||
                 __builtin_add_overflow(reach, part, &reach)))
                return 0;
        }
        if (reach >= step)
            return 0;
    }
    return 1;
}

#endif
