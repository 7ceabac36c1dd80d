/* Windows that depend on the data. */
#include "region.h"

enum { KERNLIFT_MOST_ROUNDS = 100, KERNLIFT_ROUNDS_BEFORE_GUESSING = 2 };

/* AddressSanitizer would report a guess as the program's own read. */
#if defined __SANITIZE_ADDRESS__
#define KERNLIFT_MAY_GUESS 0
#elif defined __has_feature
#if __has_feature(address_sanitizer)
#define KERNLIFT_MAY_GUESS 0
#endif
#endif
#ifndef KERNLIFT_MAY_GUESS
#define KERNLIFT_MAY_GUESS 1
#endif

/* One window in the probe's table. */
typedef struct kernlift_inquiry {
    kernlift_range held;
    kernlift_int origin;
    kernlift_range wanted;
} kernlift_inquiry;

KERNLIFT_LOCAL kernlift_inquiry kernlift_inquire(const kernlift_nest *nest, const kernlift_window *window)
{
    const kernlift_window *outermost = window;
    kernlift_range held = KERNLIFT_NOWHERE;
    while (outermost->parent >= 0)
        outermost = &nest->windows.at[outermost->parent];
    if (!kernlift_is_empty(window->range))
        held = (kernlift_range){window->range.first - window->base, window->range.end - window->base};
    /* Of a row, the kernel reports only an end that lies outside. */
    return (kernlift_inquiry){held, window->position - outermost->position, window->parent < 0 ? KERNLIFT_NOWHERE : held};
}

/* Returns whether the window grew. */
KERNLIFT_LOCAL int kernlift_widen(kernlift_run *run, kernlift_window *window, const kernlift_inquiry *inquiry)
{
    kernlift_range wanted = inquiry->wanted;
    kernlift_axis axis = {0, 1};
    kernlift_box box;
    if (kernlift_is_empty(wanted) || (wanted.first >= inquiry->held.first && wanted.end <= inquiry->held.end))
        return 0;
    if (__builtin_sub_overflow(wanted.end, wanted.first, &axis.count) ||
        kernlift_make_box(&box, window->base, 1, wanted.first, 1, &axis) != KERNLIFT_BOX_EXACT)
        return kernlift_decline(&run->task, "%s is null, or an index into it is impossible", window->array->name);
    window->probed = window->range = kernlift_hull(window->range, box.span);
    kernlift_run_probed(window->array, window->is_written ? KERNLIFT_MAY_WRITE : KERNLIFT_READ);
    return 1;
}

KERNLIFT_LOCAL int kernlift_suits_guesses(const kernlift_window *window)
{
    return !window->is_written && !window->array->has_rows && !window->array->table;
}

/* Cuts a guess back to this side of memory that is in the way. */
KERNLIFT_LOCAL void kernlift_stop_at(kernlift_range *guess, kernlift_range window, kernlift_range obstacle)
{
    if (obstacle.end > window.end)
        guess->end = kernlift_min(guess->end, kernlift_max(obstacle.first, window.end));
    if (obstacle.first < window.first)
        guess->first = kernlift_max(guess->first, kernlift_min(obstacle.end, window.first));
}

/* A search that ends on its data asks for one more element in each round. So a window that keeps growing gets several
 * times its size in that direction, as far as that can be read and nothing changes it. */
KERNLIFT_LOCAL void kernlift_guess_ahead(kernlift_run *run, kernlift_window *window, kernlift_range held)
{
    enum { factor = 7, least_bytes = 4096 };
    const kernlift_range own = window->range;
    const kernlift_set *changed[] = {&run->ledger.written, &run->ledger.stored};
    if (kernlift_is_empty(held) || !kernlift_suits_guesses(window))
        return;
    int falls = own.first < window->base + held.first, rises = own.end > window->base + held.end;
    for (kernlift_int step = kernlift_max(factor * kernlift_bytes(own), least_bytes); step && (falls || rises);
         step /= 2) {
        kernlift_range guess = {own.first - step * falls, own.end + step * rises};
        if (!kernlift_is_empty(window->array->hull))
            guess = kernlift_hull(own, kernlift_common(guess, window->array->hull));
        for (kernlift_int i = 0; i < run->nest.accesses.count; i++)
            if (run->nest.accesses.at[i].how & KERNLIFT_ANY_WRITE)
                kernlift_stop_at(&guess, own, run->nest.accesses.at[i].box.span);
        for (int set = 0; set < 2; set++)
            for (kernlift_range rest = guess, piece; kernlift_next_in(changed[set], &rest, &piece);)
                kernlift_stop_at(&guess, own, piece);
        if (kernlift_is_readable(guess)) {
            window->probed = window->range = guess;
            return;
        }
    }
}

/* A guess may cover memory that is none of the program's, and that changes without notice. */
KERNLIFT_LOCAL int kernlift_drop_guesses(kernlift_run *run, const kernlift_range *touched)
{
    int has_guessed = 0;
    for (kernlift_int i = 0; i < run->nest.array_count; i++) {
        kernlift_window *window = &run->nest.windows.at[i];
        kernlift_range guess = window->range, own = touched[i];
        if (!kernlift_suits_guesses(window) || kernlift_is_empty(own) ||
            kernlift_bytes(guess) == kernlift_bytes(own))
            continue;
        kernlift_note_invalid(&run->ledger, (kernlift_range){guess.first, own.first});
        kernlift_note_invalid(&run->ledger, (kernlift_range){own.end, guess.end});
        window->probed = window->range = own;
        has_guessed = 1;
    }
    return kernlift_is_going(&run->task) && (!has_guessed || kernlift_bring(run));
}

/* While a probe has not seen all that is written, it may be steered by memory that the original overwrites under
 * another name, and ask for memory that is not there. The overlap shows later; until then nothing may fault. */
KERNLIFT_LOCAL void kernlift_doubt_wishes(kernlift_run *run, const kernlift_inquiry *inquiries, int has_skipped)
{
    const kernlift_nest *nest = &run->nest;
    int is_blind = 0;
    for (kernlift_int i = 0; i < nest->array_count; i++)
        is_blind |= nest->arrays.at[i]->probed_how & KERNLIFT_MAY_WRITE &&
                    (has_skipped || (!nest->arrays.at[i]->table && kernlift_is_empty(inquiries[i].wanted)));
    kernlift_range own_stack = {(kernlift_int)&is_blind, (kernlift_int)&is_blind + 1};
    for (kernlift_int i = 0; is_blind && i < nest->windows.count && !run->task.has_failed; i++) {
        const kernlift_window *window = &nest->windows.at[i];
        kernlift_range held = inquiries[i].held;
        int has_grown = !kernlift_is_empty(window->range) &&
                        (kernlift_is_empty(held) || kernlift_bytes(window->range) > kernlift_bytes(held));
        /* A system that cannot tell calls nothing readable. */
        if (has_grown && !kernlift_is_readable(window->range) && kernlift_is_readable(own_stack))
            kernlift_decline(&run->task, "%s ends before its probe does", window->array->name);
    }
}

/* Returns whether the kernel must run again. `touched` has each array's window as it would be without guesses. */
KERNLIFT_LOCAL int kernlift_probe_once(kernlift_run *run, const char *kernel, kernlift_int items, int args,
                                       const kernlift_arg *arg, kernlift_range *touched, int may_guess)
{
    kernlift_nest *nest = &run->nest;
    kernlift_task *task = &run->task;
    kernlift_int bytes = KERNLIFT_SIZEOF(kernlift_int) + nest->windows.count * KERNLIFT_SIZEOF(kernlift_inquiry);
    kernlift_int *table = kernlift_allocate(bytes);
    kernlift_block block = {0, 0};
    int has_grown = 0;
    if (!table)
        return 0;
    kernlift_inquiry *inquiries = (kernlift_inquiry *)(table + 1);
    for (kernlift_int i = 0; i < nest->windows.count; i++)
        inquiries[i] = kernlift_inquire(nest, &nest->windows.at[i]);
    kernlift_int group[3] = {kernlift_run_group_size(run, kernel, 0, 0), 1, 1};
    kernlift_int groups[3] = {kernlift_run_group_count(run, items, group[0]), 1, 1};
    if (kernlift_is_going(task) && kernlift_take_block(task, &block, bytes) &&
        kernlift_exchange(task, 1, block.buffer, 0, table, bytes) &&
        kernlift_launch(run, kernel, 1, groups, group, block.buffer, args, arg) &&
        kernlift_exchange(task, 0, block.buffer, 0, table, bytes))
        for (kernlift_int i = 0; i < nest->windows.count; i++) {
            kernlift_window *window = &nest->windows.at[i];
            kernlift_range wanted = inquiries[i].wanted;
            has_grown |= kernlift_widen(run, window, &inquiries[i]);
            if (i >= nest->array_count || kernlift_is_empty(wanted) || !kernlift_is_going(task))
                continue;
            wanted = (kernlift_range){window->base + wanted.first, window->base + wanted.end};
            touched[i] = kernlift_hull(touched[i], wanted);
        }
    int has_skipped = table[0] != 0;
    kernlift_doubt_wishes(run, inquiries, has_skipped);
    /* Guesses keep clear of what is written, so they come after all windows have grown. */
    if (may_guess && has_skipped && kernlift_is_going(task) && kernlift_bring(run))
        for (kernlift_int i = 0; i < nest->array_count; i++)
            kernlift_guess_ahead(run, &nest->windows.at[i], inquiries[i].held);
    kernlift_return_block(&block);
    kernlift_free(table);
    if (has_skipped && !has_grown)
        return kernlift_decline(task, "%s misses a value, but asks for none", kernel);
    return has_grown && kernlift_is_going(task) && kernlift_bring(run) && has_skipped;
}

/* Runs the kernel until it misses nothing. Only what its last round could read has steered it. */
KERNLIFT_LOCAL int kernlift_explore(kernlift_run *run, kernlift_finding *finding, const char *kernel,
                                    kernlift_int items, int args, const kernlift_arg *arg)
{
    kernlift_range *touched = kernlift_allocate(run->nest.array_count * KERNLIFT_SIZEOF(*touched));
    int goes_on = touched != 0;
    for (kernlift_int i = 0; goes_on && i < run->nest.array_count; i++)
        touched[i] = run->nest.windows.at[i].range;
    for (int round = 1; goes_on && round <= KERNLIFT_MOST_ROUNDS; round++) {
        if (finding->question.count)
            kernlift_find_steering(&run->nest, &finding->steering, args, arg);
        goes_on = kernlift_probe_once(run, kernel, items, args, arg, touched,
                                      KERNLIFT_MAY_GUESS && round > KERNLIFT_ROUNDS_BEFORE_GUESSING);
    }
    if (goes_on)
        kernlift_decline(&run->task, "its extents still grow after %d probes", KERNLIFT_MOST_ROUNDS);
    int is_found = touched && kernlift_drop_guesses(run, touched);
    kernlift_free(touched);
    return is_found;
}

/* The kernel takes all of a window as held, the gaps between extensions too. */
KERNLIFT_LOCAL int kernlift_hold_whole_windows(kernlift_run *run)
{
    int is_stale = run->nest.has_new_stores;
    for (kernlift_int i = 0; i < run->nest.array_count; i++) {
        kernlift_window *window = &run->nest.windows.at[i];
        is_stale |= window->probed.first != window->range.first || window->probed.end != window->range.end;
        window->probed = window->range;
    }
    return !is_stale || kernlift_bring(run);
}

KERNLIFT_LOCAL void kernlift_foresee_probe(kernlift_run *run, kernlift_int items, int rounds)
{
    kernlift_foresee_surprise(run);
    kernlift_run_group_count(run, items, 1);
    run->tally.launches += rounds;
    run->tally.waits += 3 * rounds;
}

KERNLIFT_ENTRY int kernlift_run_probe(void *state, const char *kernel, kernlift_int items, int args,
                                      const kernlift_arg *arg)
{
    enum { usual_rounds = 2 };
    kernlift_run *run = state;
    kernlift_finding finding = {0};
    if (items < 1 || !kernlift_is_going(&run->task))
        return kernlift_is_going(&run->task);
    kernlift_pause(run);
    if (!kernlift_hold_whole_windows(run))
        return 0;
    kernlift_pose(run, &finding.question, kernel, items, args, arg);
    if (!run->is_real) {
        if (run->nest.has_rows)
            kernlift_foresee_probe(run, items, kernlift_foresee_rows(run, &finding.question, items) ? 0 : usual_rounds);
        else if (!kernlift_recall(run, &finding.question))
            kernlift_foresee_probe(run, items, usual_rounds);
    } else if (!kernlift_recall(run, &finding.question)) {
        kernlift_hold_binding(&finding.binding, run->nest.binding);
        kernlift_leave_binding(&run->nest);
        if (kernlift_hold_whole_windows(run) && kernlift_explore(run, &finding, kernel, items, args, arg) &&
            finding.question.count)
            kernlift_remember(run, &finding);
    }
    kernlift_free_finding(&finding);
    return kernlift_is_going(&run->task);
}
