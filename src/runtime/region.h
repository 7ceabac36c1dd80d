/* What a thread's open regions keep between calls.
 *
 * A region lends its ledger to each call that runs on the device. In that ledger all that is written is also valid, so
 * a box's gaps never pass for data, and there are no stores between calls. */
#ifndef KERNLIFT_REGION_H
#define KERNLIFT_REGION_H

#include "run.h"

/* Device memory as it was before the present call. */
typedef struct kernlift_snapshot {
    kernlift_range range;
    kernlift_block block;
} kernlift_snapshot;

/* What it takes to undo the present call. */
typedef struct kernlift_journal {
    kernlift_ledger earlier; /* only its books of what is written */
    int has_books;           /* until then, the ledger's own are as they were */
    int takes_snapshots;
    int is_irreversible; /* once a launch follows */
    kernlift_set kept;
    KERNLIFT_LIST(kernlift_snapshot) snapshots;
} kernlift_journal;

/* The calls of one mark in a region. */
typedef struct kernlift_habit {
    const kernlift_entry *entry;
    double calls, first_gain;
} kernlift_habit;

/* The region as it would have gone on the device, wherever its calls really ran. */
typedef struct kernlift_account {
    const kernlift_sizes *sizes; /* null before the first estimate */
    kernlift_set valid, written, seen;
    double unknown_bytes; /* on the device, at addresses that no rehearsal knows */
    double gain_ns;       /* without the first and the last transfer of each array */
    double forgone_ns;    /* all that the region would gain, if that is known to be too little for a start-up */
    double binding_ns;    /* for the first use of its rows */
    double row_ns;        /* what each later use of a row has cost on the device */
    kernlift_set questions, explored; /* hashes of the rehearsals' questions about rows, and of the probes' */
    int is_engaged;
    KERNLIFT_LIST(kernlift_habit) habits;
} kernlift_account;

/* Results that verification hides from the host. The bytes at `stale` and `current` stand for those from `first`. */
typedef struct kernlift_veil {
    kernlift_int first;
    kernlift_set covered;
    char *stale, *current;
} kernlift_veil;

enum { KERNLIFT_KNOWN_NEIGHBOURHOODS = 4 };

struct kernlift_region {
    kernlift_ledger ledger;
    kernlift_entry *entry; /* of the latest call on the device; it is charged with the transfers between calls */
    kernlift_int faults;   /* the device's count when the ledger was last clean */
    int is_busy;           /* this thread is in the driver, which may fork */
    kernlift_int notices;  /* that have had an effect since the latest call */
    kernlift_range neighbourhoods[KERNLIFT_KNOWN_NEIGHBOURHOODS];
    kernlift_journal journal;
    kernlift_account account;
    kernlift_findings findings;
    KERNLIFT_LIST(kernlift_veil) veils;
    int are_veils_lifted;
};

/* ---- region.c ---- */

/* Null outside a region, or if memory is short. */
KERNLIFT_INTERNAL kernlift_region *kernlift_open_region(void);
/* Under the device lock: gives the run the region's ledger, with room for its windows. */
KERNLIFT_INTERNAL void kernlift_lend_ledger(kernlift_run *run);
/* Under the device lock: takes the ledger back, with the call's results or as it was before the call. */
KERNLIFT_INTERNAL void kernlift_keep_results(kernlift_run *run);
KERNLIFT_INTERNAL void kernlift_undo_call(kernlift_run *run);
/* Ends a call in a region. If the original runs next, the host gets what that may touch. */
KERNLIFT_INTERNAL void kernlift_settle_call(kernlift_run *run, int is_done);
#ifdef KERNLIFT_VERIFY
/* Under the device lock: gives the device the original's results, which the program goes on with. */
KERNLIFT_INTERNAL void kernlift_refresh(kernlift_run *run);
#endif

/* ---- eviction.c, under the device lock ---- */

KERNLIFT_INTERNAL void kernlift_make_room(kernlift_region *region, const kernlift_forecast *forecast);
KERNLIFT_INTERNAL void kernlift_evict_all(kernlift_region *region);

/* ---- veils.c ---- */

#ifdef KERNLIFT_VERIFY
/* For the length of a call, the host sees all results. In between, the call's own changes get veils. */
KERNLIFT_INTERNAL void kernlift_lift_veils(kernlift_region *region);
KERNLIFT_INTERNAL void kernlift_weave_veils(kernlift_run *run);
KERNLIFT_INTERNAL void kernlift_lower_veils(kernlift_region *region, const kernlift_trial *trial);
/* For good. Unless it `restores`, the host keeps what it sees. */
KERNLIFT_INTERNAL void kernlift_unveil(kernlift_region *region, kernlift_range range, int restores);
#else
#define kernlift_unveil(region, range, restores) ((void)0)
#endif

/* ---- notice.c ---- */

/* The device no longer has the range, which must not be written there. */
KERNLIFT_INTERNAL void kernlift_forget_range(kernlift_region *region, kernlift_range range);
/* For device work between calls. The lock cannot be had in a forked child, or while the program is being stopped. */
KERNLIFT_INTERNAL kernlift_task kernlift_task_of(const kernlift_region *region);
KERNLIFT_INTERNAL int kernlift_lock_for(kernlift_region *region);
KERNLIFT_INTERNAL void kernlift_unlock_for(kernlift_region *region);
/* Stops the program if the task has failed. */
KERNLIFT_INTERNAL void kernlift_stop_if_lost(kernlift_task *task);
/* Under the device lock. It stops the program if the device has lost the data. */
KERNLIFT_INTERNAL void kernlift_bring_back(kernlift_region *region, kernlift_range range);
/* Under the device lock, once nothing is left to bring back. */
KERNLIFT_INTERNAL void kernlift_forget_mirrors(kernlift_region *region);
/* Makes the range the host's to read, or to write. */
KERNLIFT_INTERNAL void kernlift_hand_over(kernlift_region *region, kernlift_range range, int is_write);
/* Tells the inline half what the region now holds. */
KERNLIFT_INTERNAL void kernlift_publish(const kernlift_region *region);

/* ---- journal.c ---- */

KERNLIFT_INTERNAL void kernlift_open_journal(kernlift_journal *journal, int takes_snapshots);
/* Comes before the device's copy of the range changes. */
KERNLIFT_INTERNAL int kernlift_journal_write(kernlift_journal *journal, kernlift_ledger *ledger, kernlift_range range);
/* The same, if the ledger's books will not change. */
KERNLIFT_INTERNAL int kernlift_journal_rewrite(kernlift_journal *journal, kernlift_ledger *ledger, kernlift_range range);
/* Afterwards the ledger is good only for bringing back what it had before the call. */
KERNLIFT_INTERNAL void kernlift_roll_back(kernlift_journal *journal, kernlift_ledger *ledger);
KERNLIFT_INTERNAL void kernlift_close_journal(kernlift_journal *journal);

/* ---- account.c ---- */

/* Books the rehearsed call, and says whether it should run on the device for the region's sake. */
KERNLIFT_INTERNAL int kernlift_region_gains(kernlift_run *run, double host_ns, double device_ns);
/* Books a transfer that the host waits for. */
KERNLIFT_INTERNAL void kernlift_charge(kernlift_account *account, double bytes);
KERNLIFT_INTERNAL void kernlift_account_notice(kernlift_account *account, kernlift_range range, int is_write);
KERNLIFT_INTERNAL void kernlift_account_unknown(kernlift_account *account);
/* Books the windows that a call turned out to have. */
KERNLIFT_INTERNAL void kernlift_account_windows(kernlift_account *account, const kernlift_ledger *ledger);
/* Adds what the region would have gained to the savings that pay for a start-up. */
KERNLIFT_INTERNAL void kernlift_close_account(kernlift_account *account);

/* ---- findings.c ---- */

/* Leaves the question empty if the probe's result cannot be kept. */
KERNLIFT_INTERNAL void kernlift_pose(const kernlift_run *run, kernlift_text *question, const char *kernel,
                                     kernlift_int items, int args, const kernlift_arg *arg);
/* Gives the nest the windows that the same probe found before, if they still hold, and brings them. */
KERNLIFT_INTERNAL int kernlift_recall(kernlift_run *run, const kernlift_text *question);
/* Finds what a probe with these arguments can read now. */
KERNLIFT_INTERNAL void kernlift_find_steering(const kernlift_nest *nest, kernlift_set *steering, int args,
                                              const kernlift_arg *arg);
/* Adds the nest's windows to the finding, which has the nest's earlier binding, and takes it over. */
KERNLIFT_INTERNAL void kernlift_remember(kernlift_run *run, kernlift_finding *finding);
KERNLIFT_INTERNAL void kernlift_free_finding(kernlift_finding *finding);
KERNLIFT_INTERNAL void kernlift_forget_findings(kernlift_findings *findings, kernlift_range changed);
KERNLIFT_INTERNAL void kernlift_forget_newer_findings(kernlift_findings *findings, kernlift_int number,
                                                      const kernlift_set *changed);

/* ---- bindings.c ---- */

/* Of the nest's windows as they are. Null if memory is short. */
KERNLIFT_INTERNAL kernlift_binding *kernlift_new_binding(const kernlift_nest *nest);
/* Replaces what `holder` points to. A binding ends with its last holder. */
KERNLIFT_INTERNAL void kernlift_hold_binding(kernlift_binding **holder, kernlift_binding *binding);
KERNLIFT_INTERNAL int kernlift_has_windows_of(const kernlift_nest *nest, const kernlift_binding *binding);
/* Gives the nest these windows, and brings them to the device. */
KERNLIFT_INTERNAL int kernlift_bind_again(kernlift_run *run, kernlift_binding *binding);
/* Comes before the nest's windows or tables change. Its rows get windows again, and are brought before a launch. */
KERNLIFT_INTERNAL void kernlift_leave_binding(kernlift_nest *nest);
/* Sets the nest's `tables_place`. */
KERNLIFT_INTERNAL int kernlift_find_place_for_tables(kernlift_run *run, kernlift_int bytes);
/* Before a launch of a nest with a binding: once its writes are noted, or in their place if it is abridged. */
KERNLIFT_INTERNAL void kernlift_settle_binding(kernlift_run *run);
KERNLIFT_INTERNAL int kernlift_rewrite_rows(kernlift_run *run);
/* For the estimate: tallies a probe of rows, and says whether its answer should be at hand. */
KERNLIFT_INTERNAL int kernlift_foresee_rows(kernlift_run *run, const kernlift_text *question, kernlift_int items);
/* Tells the region what that probe has cost. `recalls` are those of its finding, or 0 if the kernel ran. */
KERNLIFT_INTERNAL void kernlift_learn_rows(kernlift_run *run, const kernlift_text *question, kernlift_int recalls);

#endif
