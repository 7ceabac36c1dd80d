/* Holds the code that kernels and regions were made from against the sources, where those can be found. */
#ifndef KERNLIFT_ORIGIN_H
#define KERNLIFT_ORIGIN_H

#include "run.h"

typedef unsigned long kernlift_digest;

/* A run of a file's statements, declarations and directives. */
typedef struct kernlift_piece {
    kernlift_int length;
    kernlift_digest hash;
} kernlift_piece;

typedef struct kernlift_source {
    const char *path;             /* from the generated header's folder */
    kernlift_digest tally;          /* of the directives and statements that the origin's names make count */
    const kernlift_piece *pieces; /* up to one of length 0 */
} kernlift_source;

/* Where to look for the sources. */
typedef struct kernlift_home {
    const char *header, *header_in_project; /* the generated one, as the compiler named it and from the project's top */
    const char *source;                     /* the name of the file that includes it */
} kernlift_home;

/* What a mark's kernels, or all regions, were made from. In the lists, a space follows each name. */
typedef struct kernlift_origin {
    const char *macros;     /* each #define and #undef of these counts */
    const char *assigned;   /* a statement counts if it assigns one of these or takes its address */
    const char *named;      /* or if it names one of these */
    kernlift_digest function; /* unless this is 0, only statements in the function with this head count */
    int reads_strings;
    const kernlift_source *sources; /* up to one without a path */
    const kernlift_home *home;
    struct kernlift_origin *regions;
    int state;
} kernlift_origin;

/* ---- fingerprint.c ---- */

/* Whether the text still has the source's pieces and tally. It loses its line splices. */
KERNLIFT_INTERNAL int kernlift_still_holds(kernlift_text *text, const kernlift_origin *origin,
                                           const kernlift_source *source);

/* ---- origin.c ---- */

/* 0 if an edit has outdated the call's kernels, and the call is declined; or its region, and it must be rehearsed
 * again without that. Only a call that is about to use a device asks, and only the first one reads files. */
KERNLIFT_INTERNAL int kernlift_is_current(kernlift_run *run);

#endif
