/* Holds the code that kernels and regions were made from against the sources, where those can be found. */
#ifndef KERNLIFT_ORIGIN_H
#define KERNLIFT_ORIGIN_H

#include "run.h"

/* ---- fingerprint.c ---- */

/* Whether the text still has the source's pieces and tally. It loses its line splices. */
KERNLIFT_INTERNAL int kernlift_still_holds(kernlift_text *text, const kernlift_origin *origin,
                                           const kernlift_source *source);

/* ---- origin.c ---- */

/* 0 if an edit has outdated the call's kernels, and the call is declined; or its region, and it must be rehearsed
 * again without that. Only a call that is about to use a device asks, and only the first one reads files. */
KERNLIFT_INTERNAL int kernlift_is_current(kernlift_run *run);

#endif
