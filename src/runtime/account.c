/* The estimate for a whole region.
 *
 * The account follows the calls and the host's notices as if the region ran on the device, so it sees the transfers
 * that host code forces before any driver is loaded. The region moves once the gain of its remaining rounds pays for
 * moving its arrays; if their number is unknown, once the gain so far would have. It moves back if its rounds lose. */
#include "region.h"

KERNLIFT_INTERNAL void kernlift_charge(kernlift_account *account, double bytes)
{
    if (bytes > 0 && account->sizes)
        account->gain_ns -=
            KERNLIFT_CAUTION * (kernlift_link_ns(account->sizes, bytes) + (double)account->sizes->wait_ns);
}

KERNLIFT_INTERNAL void kernlift_account_notice(kernlift_account *account, kernlift_range range, int is_write)
{
    const kernlift_set touched = {&range, 1, 1};
    kernlift_charge(account, (double)kernlift_total_in(&touched, &account->written));
    kernlift_remove(&account->written, range);
    if (is_write)
        kernlift_remove(&account->valid, range);
}

KERNLIFT_INTERNAL void kernlift_account_unknown(kernlift_account *account)
{
    kernlift_charge(account, account->unknown_bytes);
    account->unknown_bytes = 0;
}

KERNLIFT_INTERNAL void kernlift_account_windows(kernlift_account *account, const kernlift_ledger *ledger)
{
    if (!account->sizes)
        return;
    kernlift_add_all(&account->valid, &ledger->valid);
    kernlift_add_all(&account->seen, &ledger->valid);
    kernlift_add_all(&account->written, &ledger->written);
    account->unknown_bytes = 0;
}

/* What it costs to get from the region's real state to the account's, and back to the host in the end. */
KERNLIFT_LOCAL double kernlift_moving_ns(const kernlift_account *account, const kernlift_ledger *real)
{
    kernlift_int bytes =
        kernlift_total_out(&account->valid, &real->valid) + kernlift_total_out(&account->written, &real->written);
    return KERNLIFT_CAUTION *
           (kernlift_link_ns(account->sizes, (double)bytes + account->unknown_bytes) + account->binding_ns);
}

KERNLIFT_INTERNAL void kernlift_close_account(kernlift_account *account)
{
    const kernlift_ledger nothing = {0};
    if (account->sizes == &kernlift_global.assumed_sizes)
        kernlift_add_savings(kernlift_greater(account->gain_ns, account->forgone_ns) -
                             kernlift_moving_ns(account, &nothing));
    kernlift_free(account->valid.at);
    kernlift_free(account->written.at);
    kernlift_free(account->seen.at);
    kernlift_free(account->questions.at);
    kernlift_free(account->explored.at);
    kernlift_free(account->habits.at);
    *account = (kernlift_account){0};
}

KERNLIFT_LOCAL kernlift_habit *kernlift_habit_of(kernlift_account *account, const kernlift_entry *entry)
{
    for (kernlift_int i = 0; i < account->habits.count; i++)
        if (account->habits.at[i].entry == entry)
            return &account->habits.at[i];
    kernlift_habit fresh = {entry, 0, 0};
    return KERNLIFT_PUSH(account->habits, fresh) ? &account->habits.at[account->habits.count - 1] : 0;
}

/* The transfers that the call would force if it ran on the host. */
KERNLIFT_LOCAL double kernlift_forced_ns(const kernlift_run *run)
{
    const kernlift_account *account = &run->region->account;
    const kernlift_ledger *call = &run->ledger;
    kernlift_int forced = run->is_foreseen ? kernlift_total_in(&call->valid, &account->written) +
                                                 kernlift_total_in(&call->written, &account->valid)
                                           : kernlift_total(&account->written) + kernlift_total(&account->valid);
    return forced ? kernlift_link_ns(run->sizes, (double)forced) + (double)run->sizes->wait_ns : 0;
}

/* Returns whether the call is better off on the device once its arrays are there. `novel_ns` gets the transfers of
 * those that the region has not seen yet. */
KERNLIFT_LOCAL int kernlift_book_call(kernlift_run *run, double gain_ns, double *novel_ns)
{
    kernlift_account *account = &run->region->account;
    const kernlift_ledger *call = &run->ledger;
    if (gain_ns <= 0 && gain_ns + kernlift_forced_ns(run) <= 0) {
        if (!run->is_foreseen)
            kernlift_account_notice(account, KERNLIFT_EVERYWHERE, 1);
        for (kernlift_int i = 0; i < call->valid.count; i++)
            kernlift_account_notice(account, call->valid.at[i], 0);
        for (kernlift_int i = 0; i < call->written.count; i++)
            kernlift_account_notice(account, call->written.at[i], 1);
        return 0;
    }
    account->gain_ns += gain_ns;
    account->binding_ns += run->tally.binding_ns;
    *novel_ns = KERNLIFT_CAUTION * run->tally.binding_ns;
    if (run->sizes->share_memory)
        return 1;
    kernlift_int unseen = kernlift_total_out(&call->missing, &account->seen);
    double unknown_bytes = account->unknown_bytes;
    kernlift_charge(account, (double)(kernlift_total_out(&call->missing, &account->valid) - unseen));
    *novel_ns += KERNLIFT_CAUTION *
                 kernlift_link_ns(run->sizes, (double)(unseen + kernlift_total_out(&call->written, &account->seen)));
    kernlift_account_windows(account, call);
    account->unknown_bytes = unknown_bytes > run->tally.unknown_bytes ? unknown_bytes : run->tally.unknown_bytes;
    return 1;
}

enum {
    KERNLIFT_SETTLING_CALLS = 8, /* of a mark; new arrays after these are a stream, whose transfers never end */
    KERNLIFT_FIRST_TRUSTED_ROUNDS = 4,
    KERNLIFT_TRUSTED_ROUNDS = 16 /* for each one that has run, since a loop's expected count may be a mere limit */
};

/* The mean gain from one call of the mark to the next. */
KERNLIFT_LOCAL double kernlift_round_ns(kernlift_run *run, kernlift_habit *habit, double call_gain_ns)
{
    const kernlift_account *account = &run->region->account;
    kernlift_entry *entry = run->task.entry;
    if (habit->calls < 1) {
        habit->first_gain = account->gain_ns;
        return KERNLIFT_GET(entry->has_lost_in_region) ? 0 : call_gain_ns;
    }
    KERNLIFT_SET(entry->has_lost_in_region, account->gain_ns < habit->first_gain);
    return (account->gain_ns - habit->first_gain) / habit->calls;
}

/* Of a mark that has had so many; 0 if that is unknown. One that has had more calls than the loop has rounds is called
 * several times in each, and another mark shows how far the loop is. */
KERNLIFT_LOCAL double kernlift_calls_left(const kernlift_account *account, double calls)
{
    enum { most_in_a_round = 16 };
    double expected = kernlift_here.expected[kernlift_min(kernlift_here.depth, KERNLIFT_COUNTED_DEPTH) - 1];
    double rounds = calls;
    if (expected <= 1)
        return 0;
    for (kernlift_int i = 0; i < account->habits.count && calls >= expected; i++) {
        double other = account->habits.at[i].calls;
        if (other > 1 && other * most_in_a_round >= calls)
            rounds = kernlift_least(rounds, other);
    }
    return rounds < calls ? kernlift_greater((expected - rounds) * calls / rounds, rounds <= expected)
                          : kernlift_greater(expected - calls, 0);
}

/* Whether the region should move to the device now. `left` is 0 if the number of rounds is unknown. */
KERNLIFT_LOCAL int kernlift_should_move(kernlift_run *run, double rounds, double left, double round_ns)
{
    kernlift_account *account = &run->region->account;
    double future_ns = left > 0 ? round_ns * left : account->gain_ns;
    double moving_ns = kernlift_moving_ns(account, &run->region->ledger);
    KERNLIFT_LOG("%s: estimated that the region at %s gains %.3f ms a round and %.3f to come, for %.3f of transfers",
                 run->mark->name, kernlift_here.place, round_ns * 1e-6, future_ns * 1e-6, moving_ns * 1e-6);
    if (run->sizes != &kernlift_global.assumed_sizes)
        return future_ns > moving_ns;
    /* Small calls are not worth their rehearsals once the outcome is clear. */
    int is_too_short = rounds >= KERNLIFT_SETTLING_CALLS && kernlift_here.depth == 1 && left > 1 &&
                       !kernlift_pays_for_start(run, future_ns);
    account->forgone_ns = is_too_short ? account->gain_ns + future_ns : 0;
    kernlift_here.is_hopeful &= !is_too_short;
    double trusted = kernlift_greater(KERNLIFT_TRUSTED_ROUNDS * rounds, KERNLIFT_FIRST_TRUSTED_ROUNDS);
    if (left > trusted)
        future_ns = round_ns * trusted;
    return future_ns > moving_ns && kernlift_pays_for_start(run, future_ns - moving_ns);
}

KERNLIFT_INTERNAL int kernlift_region_gains(kernlift_run *run, double host_ns, double device_ns)
{
    kernlift_account *account = &run->region->account;
    if (account->sizes != run->sizes)
        kernlift_close_account(account);
    account->sizes = run->sizes;
    run->is_accounted = 1;
    kernlift_habit *habit = kernlift_habit_of(account, run->task.entry);
    if (!habit)
        return 0;
    double gain_ns = host_ns - KERNLIFT_CAUTION * device_ns, novel_ns = 0;
    int suits = kernlift_book_call(run, gain_ns, &novel_ns), is_settled = habit->calls >= KERNLIFT_SETTLING_CALLS;
    account->gain_ns -= is_settled ? novel_ns : 0;
    double round_ns = kernlift_round_ns(run, habit, gain_ns), rounds = habit->calls++;
    double left = kernlift_calls_left(account, rounds);
    kernlift_here.is_hopeful = !run->sizes->share_memory && (!is_settled || round_ns > 0);
    if (rounds >= 1 + account->is_engaged && round_ns < 0)
        return account->is_engaged = 0;
    if (!account->is_engaged)
        return account->is_engaged = kernlift_should_move(run, rounds, left, round_ns) && suits;
    /* A call that would be faster on the host suits the device only because its arrays are there. */
    return suits &&
           (gain_ns <= 0 || novel_ns <= kernlift_greater(gain_ns, round_ns) * kernlift_greater(left, rounds + 1));
}
