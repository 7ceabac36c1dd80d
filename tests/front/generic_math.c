#include <tgmath.h>
#include "probe.h"

CASE(generic_math)
{
    float x = a / 7.0f;
    SEE_REAL(sqrt(fabs(x))), SEE_TYPE(sqrt(x)), SEE_TYPE(floor(a)), SEE_TYPE(fmax(x, x)), SEE_TYPE(fmax(x, b));
    SEE_REAL(ldexp(x, 2)), SEE_TYPE(ldexp(x, 2)), SEE_BOTH(lround(x));
}
