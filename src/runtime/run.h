/* One call of marked code, from its rehearsal to its commit. */
#ifndef KERNLIFT_RUN_H
#define KERNLIFT_RUN_H

#include "ledger.h"

enum { KERNLIFT_ANY_WRITE = KERNLIFT_WRITE | KERNLIFT_MAY_WRITE };
/* Transfers run this many pieces ahead of the kernels, and as many behind. */
enum { KERNLIFT_PIECES_AHEAD = 2, KERNLIFT_LIVE_PIECES = 2 * KERNLIFT_PIECES_AHEAD + 1 };

typedef struct kernlift_run kernlift_run;
typedef struct kernlift_region kernlift_region;

struct kernlift_array {
    kernlift_run *run;
    const char *name, *layout;
    kernlift_int number, unit;
    int probed_how;
    kernlift_array *table; /* if this stands for the rows of that one */
    kernlift_int stride, offset;
    int has_rows;
    kernlift_handle buffer; /* as a kernel argument */
    kernlift_int position;
    int reads_ahead;
    kernlift_int int_scale; /* 0: its subscripts cannot overflow */
    kernlift_range hull;    /* the addresses that a probe may ask for; empty if they are unknown */
    kernlift_int step;      /* of `reach`, for each iteration; 0: it cannot be divided */
    kernlift_range reach;   /* the first iteration's bytes, from the base */
    int is_divided;
};

/* The part of an array or of a row that the nest may reach. */
typedef struct kernlift_window {
    kernlift_array *array;
    kernlift_int base;
    kernlift_range range;
    int is_written;
    kernlift_int parent, place; /* for a row: the window and address of the pointer to it */
    kernlift_range listed;      /* for a table: the part whose rows have windows */
    kernlift_int position;      /* for a table or row: of its base in the heap */
    kernlift_range probed;      /* the part that counts as probed: all but what was extended since */
} kernlift_window;

/* A touch, a watched cell, or the whole of a window that is probed. */
typedef struct kernlift_access {
    kernlift_box box;
    int how;
    kernlift_int window; /* -1 for a cell */
    const char *name;
} kernlift_access;

struct kernlift_scratch {
    kernlift_scratch *next;
    kernlift_block block;
};

typedef struct kernlift_pair {
    kernlift_array *a, *b;
} kernlift_pair;

typedef struct kernlift_found_window {
    kernlift_window window;
    kernlift_int array;
    int probed_how;
} kernlift_found_window;

/* A nest's windows as a probe left them. */
typedef struct kernlift_binding {
    kernlift_int number, holders;
    KERNLIFT_LIST(kernlift_found_window) windows;
    kernlift_int heap_number, tables_place; /* where its translated tables stay */
    kernlift_int era;                       /* the ledger's, when that had all the rows and their writes */
    kernlift_int checked_findings;          /* none up to this number depends on the written rows */
    kernlift_set written, written_spans;    /* those rows, and the same with small gaps filled */
} kernlift_binding;

/* The result of a probe, which holds while nothing in `steering` changes. */
typedef struct kernlift_finding {
    kernlift_text question;
    kernlift_set steering;
    kernlift_binding *binding;
    kernlift_int number, recalls;
} kernlift_finding;

typedef KERNLIFT_LIST(kernlift_finding) kernlift_findings;

typedef struct kernlift_nest {
    KERNLIFT_LIST(kernlift_array *) arrays; /* later nests reuse them */
    KERNLIFT_LIST(kernlift_window) windows;
    KERNLIFT_LIST(kernlift_access) accesses;
    KERNLIFT_LIST(kernlift_pair) coincidences;
    kernlift_int array_count, stated_accesses;
    kernlift_scratch *scratch;
    kernlift_binding *binding; /* null unless the nest has rows, and its windows are a finding's */
    int is_abridged;           /* the rows have no windows: they are the binding's, or not needed yet */
    kernlift_int tables_place; /* in the heap */
    int is_bound, is_vague, contends, has_rows, has_launched, has_new_stores;
    double work, host_share; /* of the work, as the host's compiler leaves it */
    double samples, sampled_from, scratch_bytes;
    double items, elements; /* the most work-items of a launch, and the most that they loop over */
    kernlift_int iterations, piece_iterations; /* the second is 0 unless arrays are divided */
    int is_slower_in_pieces;
    kernlift_ledger pieces[KERNLIFT_LIVE_PIECES];
    kernlift_scratch *lasting_scratch; /* that from before the first piece */
} kernlift_nest;

/* What an attempt has asked of the device so far. */
typedef struct kernlift_tally {
    double work, host_ns, kernel_ns, unknown_bytes;
    double binding_ns;   /* for rows that are new to the call and its region */
    double unkept_bytes; /* that would cross if nothing stayed on the device from one nest to the next */
    double turns;        /* values fetched from the device, and steps that it takes in turn */
    kernlift_int nests, launches, waits;
    kernlift_shape shape;
} kernlift_tally;

/* What the rehearsal leaves for the real attempt. */
typedef struct kernlift_forecast {
    kernlift_set windows, uploads, changes;
    kernlift_set unknown; /* cells whose values a rehearsal lacks */
    kernlift_set questions; /* hashes of those about rows */
    KERNLIFT_LIST(const char *) kernels;
    int has_guessed; /* it has read zeros for a value from the device */
    int is_blind;    /* a probed array is written, so any cell may be unknown */
    int is_late;     /* the real attempt may take another course, or end on the host */
    int has_begun;   /* the real attempt may have written something by now */
    int may_fail_midway, has_rows, was_steered, has_probes, needs_copies;
    kernlift_int most_repeats; /* of the loop in which a value from the device ended the rehearsal */
    double work;
    kernlift_shape shape;
    double unsure_bytes; /* that may be written, and so need a second copy */
    /* The most of any nest: */
    double scratch_bytes, elements;
    double least_bytes, least_buffer; /* in the smallest pieces */
    double divisible_bytes;
} kernlift_forecast;

struct kernlift_run {
    kernlift_task task;
    kernlift_mark *mark;
    const kernlift_sizes *sizes;
    int is_real, holds_device, has_committed, saved_errno;
    int is_empty; /* there is nothing to launch */
    kernlift_region *region; /* null outside one */
    kernlift_findings *findings, own_findings; /* the first is the region's, or else the second */
    int is_foreseen;         /* the rehearsal has seen all the memory that the call touches */
    int goes_in_pieces, may_commit_early;
    kernlift_int memory_kb;  /* the device's, when the real attempt began */
    int is_crowded;          /* its region held memory then */
    int is_accounted;        /* in its region's estimate */
    kernlift_ledger ledger;
    kernlift_nest nest;
    kernlift_tally tally;
    kernlift_forecast forecast;
    struct kernlift_trial *trial; /* under verification */
};

/* From here on the real attempt may take another course than the rehearsal, or end on the host. */
KERNLIFT_INLINE void kernlift_foresee_surprise(kernlift_run *run)
{
    run->forecast.is_late = run->nest.is_vague = 1;
    run->forecast.may_fail_midway |= run->forecast.has_begun;
}

KERNLIFT_INLINE int kernlift_may_change(const kernlift_window *window)
{
    return window->is_written || window->array->probed_how & KERNLIFT_MAY_WRITE;
}

KERNLIFT_INLINE int kernlift_works_in_place(const kernlift_run *run)
{
    return run->sizes->share_memory && !run->forecast.may_fail_midway && !run->forecast.has_rows &&
           !run->forecast.needs_copies && !kernlift_verifying();
}

/* ---- nest.c ---- */

KERNLIFT_INTERNAL int kernlift_check_reading_ahead(kernlift_run *run, const kernlift_window *window);
/* Checks the nest's windows as they now are, and brings them to the device. */
KERNLIFT_INTERNAL int kernlift_bring(kernlift_run *run);
/* Comes before windows change. The next launch notes its writes again. */
KERNLIFT_INTERNAL void kernlift_pause(kernlift_run *run);
/* Comes before each launch that may write. */
KERNLIFT_INTERNAL int kernlift_before_launch(kernlift_run *run);

/* Makes the mirror that holds `range` the array's buffer. */
KERNLIFT_INTERNAL void kernlift_resolve(kernlift_ledger *ledger, const kernlift_window *window, kernlift_range range);
KERNLIFT_INTERNAL int kernlift_note_change(kernlift_ledger *ledger, const kernlift_access *access,
                                           const kernlift_window *window);
/* Frees the scratch memory that is newer than `kept`. */
KERNLIFT_INTERNAL void kernlift_return_scratch(kernlift_nest *nest, const kernlift_scratch *kept);

/* ---- hulls.c ---- */

KERNLIFT_INTERNAL void kernlift_adopt_hulls(kernlift_run *run);

/* ---- division.c, pieces.c ---- */

/* In a rehearsal, notes what the nest would need. */
KERNLIFT_INTERNAL void kernlift_survey_nest(kernlift_run *run);
/* After a rehearsal: whether the device can hold all of the call's arrays at once. */
KERNLIFT_INTERNAL int kernlift_call_fits(const kernlift_run *run);
KERNLIFT_INTERNAL void kernlift_divide_call(kernlift_run *run);
KERNLIFT_INTERNAL void kernlift_divide_nest(kernlift_run *run);
/* If the call may commit early, writes its results so far to the program's memory, and frees its mirrors. */
KERNLIFT_INTERNAL void kernlift_spill(kernlift_run *run);
KERNLIFT_INTERNAL void kernlift_end_pieces(kernlift_run *run);

/* ---- overlap.c ---- */

KERNLIFT_INTERNAL int kernlift_check_overlap(kernlift_run *run);

/* ---- rows.c ---- */

/* Gives a window to each pointer that a table's window has come to hold. */
KERNLIFT_INTERNAL int kernlift_list_rows(kernlift_run *run);
/* Gives the rows mirrors, and orders their upload. */
KERNLIFT_INTERNAL int kernlift_cover_rows(kernlift_run *run);
/* The windows of the innermost rows, as a set for the caller to free. */
KERNLIFT_INTERNAL kernlift_set kernlift_rows_in_order(const kernlift_nest *nest, int only_written);
/* Makes their places in the ledger's books, before their writes are noted one by one. */
KERNLIFT_INTERNAL int kernlift_list_written_rows(kernlift_run *run);
/* Puts a translated copy of each table at the top of the heap. */
KERNLIFT_INTERNAL int kernlift_place_tables(kernlift_run *run);
/* Moves what the nest wrote into those copies to the tables' mirrors. */
KERNLIFT_INTERNAL void kernlift_restore_tables(kernlift_run *run);

/* ---- launch.c ---- */

/* Queues whole groups. `table` is null, or a probe's first parameter. */
KERNLIFT_INTERNAL int kernlift_launch(kernlift_run *run, const char *name, int dimensions, const kernlift_int *groups,
                                      const kernlift_int *group, kernlift_handle table, int args,
                                      const kernlift_arg *arg);

/* ---- tuning.c ---- */

/* Adds the nest to the shape in the tally. */
KERNLIFT_INTERNAL void kernlift_note_shape(kernlift_run *run);
/* Gives the real attempt the sizes of the tuning file's nearest line for this shape, or the device's. */
KERNLIFT_INTERNAL void kernlift_choose_tuned(kernlift_run *run, kernlift_shape shape);

/* ---- cost.c ---- */

/* An estimate is rough, and a loss is worse than a missed gain. */
#define KERNLIFT_CAUTION 1.25

KERNLIFT_INLINE double kernlift_greater(double a, double b) { return a > b ? a : b; }
KERNLIFT_INLINE double kernlift_least(double a, double b) { return a < b ? a : b; }
KERNLIFT_INTERNAL double kernlift_link_ns(const kernlift_sizes *sizes, double bytes);
/* The time for which `cores` of the host stream the bytes, from memory or from the cache that they share. */
KERNLIFT_INTERNAL double kernlift_streaming_ns(const kernlift_sizes *sizes, double bytes, kernlift_int cores);
KERNLIFT_INTERNAL void kernlift_add_savings(double saving_ns);
/* Whether this saving does, with those of earlier calls. */
KERNLIFT_INTERNAL int kernlift_pays_for_start(const kernlift_run *run, double saving_ns);
/* Adds the nest to the tally, and ends a rehearsal that costs more than it can bring. */
KERNLIFT_INTERNAL void kernlift_tally_nest(kernlift_run *run);
KERNLIFT_INTERNAL int kernlift_is_worthwhile(kernlift_run *run);
KERNLIFT_INTERNAL void kernlift_learn(const kernlift_run *run);

/* ---- verify.c, compare.c ---- */

#ifdef KERNLIFT_VERIFY
/* Written memory, as the user knows it. */
typedef struct kernlift_record {
    kernlift_range range;
    const char *name, *layout;
    kernlift_int base, row; /* row -1: not a row */
} kernlift_record;

/* A call whose device results wait for the original's. */
typedef struct kernlift_trial {
    struct kernlift_trial *outer;
    kernlift_run *run;
    KERNLIFT_LIST(kernlift_record) records;
    kernlift_set recorded;
    kernlift_shadows shadows;
    int has_results;
    const char *false_claim;
    double device_ms, host_start;
} kernlift_trial;

typedef struct kernlift_verdict {
    kernlift_int device_calls, host_calls, mismatches;
    double host_ms, device_ms, worst_error, tolerance;
    kernlift_text host_reason, first_mismatch;
    kernlift_int calls_ever;
    int has_ever_differed;
} kernlift_verdict;

KERNLIFT_INTERNAL void kernlift_open_trial(kernlift_run *run);
KERNLIFT_INTERNAL void kernlift_record_write(kernlift_run *run, kernlift_record record);
/* Brings the results down, and leaves the program's memory as it is. */
KERNLIFT_INTERNAL int kernlift_set_results_aside(kernlift_run *run);
KERNLIFT_INTERNAL void kernlift_compare_results(const kernlift_trial *trial, kernlift_verdict *verdict);
#endif

/* ---- call.c ---- */

KERNLIFT_INTERNAL void kernlift_free_run(kernlift_run *run);
/* Ends the program after a failure that cannot be undone. */
KERNLIFT_INTERNAL void kernlift_stop_midway(const kernlift_run *run);

#endif
