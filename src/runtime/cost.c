/* Whether a call gains from the device. It reads no clock, so the same calls always get the same answers. */
#include "region.h"

/* How many times faster than one core several work, and stream memory. */
KERNLIFT_LOCAL double kernlift_speed_of(kernlift_int cores) { return 1 + 0.75 * (double)(cores - 1); }
KERNLIFT_LOCAL double kernlift_bandwidth_of(kernlift_int cores) { return 1 + 0.5 * (double)(cores - 1); }

enum { KERNLIFT_OWN_CACHE_KB = 1024 };

KERNLIFT_LOCAL double kernlift_missed_bytes(double bytes, kernlift_int cache_kb)
{
    return kernlift_least(bytes, 2 * kernlift_greater(bytes - 1024 * (double)cache_kb, 0));
}

KERNLIFT_INTERNAL double kernlift_streaming_ns(const kernlift_sizes *sizes, double bytes, kernlift_int cores)
{
    double far = kernlift_missed_bytes(bytes, sizes->host_cache_kb);
    double near = kernlift_greater(kernlift_missed_bytes(bytes, KERNLIFT_OWN_CACHE_KB * cores) - far, 0);
    return 1000 * (far / (double)sizes->host_mb_s + near / (double)sizes->host_cache_mb_s) / kernlift_bandwidth_of(cores);
}

KERNLIFT_LOCAL double kernlift_nest_host_ns(const kernlift_run *run, double scalar_ns, double bytes)
{
    kernlift_int cores = run->mark->host_threads ? kernlift_global.host_threads : 1;
    double computing = scalar_ns * run->nest.host_share / kernlift_speed_of(cores);
    /* Arrays that are passed over many times come from the shared cache each time, at some two bytes an operation. */
    double missed = kernlift_missed_bytes(bytes, 2 * KERNLIFT_OWN_CACHE_KB * cores) / kernlift_greater(bytes, 1);
    double reloading = 2000 * missed * run->nest.work / (double)run->sizes->host_cache_mb_s;
    return kernlift_greater(kernlift_greater(computing, reloading / kernlift_bandwidth_of(cores)),
                            kernlift_streaming_ns(run->sizes, bytes, cores));
}

KERNLIFT_LOCAL double kernlift_command_ns(const kernlift_run *run)
{
    return (double)run->tally.launches * (double)run->sizes->launch_ns +
           (double)run->tally.waits * (double)run->sizes->wait_ns;
}

/* A mark may waste so many nests on rehearsals in all. After that, a rehearsal goes on only while it is a small part
 * of the original's time. */
KERNLIFT_LOCAL int kernlift_is_futile(const kernlift_run *run)
{
    enum { allowance = 8192, least = 8, nest_ns = 250, small_part = 25 };
    kernlift_int nests = run->tally.nests;
    return nests > least && nests + KERNLIFT_GET(run->task.entry->futile_nests) > allowance &&
           run->tally.host_ns < kernlift_least((double)nests * nest_ns * small_part, kernlift_command_ns(run));
}

KERNLIFT_ENTRY void kernlift_run_contends(void *state) { ((kernlift_run *)state)->nest.contends = 1; }

/* A CPU's atomics are slow, and its cores fight over their cache lines. Each group has its own copy of a small array. */
KERNLIFT_LOCAL double kernlift_contention(const kernlift_run *run)
{
    enum { most_copied = 8 << 10, loss = 20 };
    for (kernlift_int i = 0; run->nest.contends && run->sizes->is_cpu && i < run->nest.array_count; i++) {
        const kernlift_window *window = &run->nest.windows.at[i];
        if (kernlift_may_change(window) &&
            (kernlift_is_empty(window->range) || kernlift_bytes(window->range) > most_copied))
            return loss;
    }
    return 1;
}

KERNLIFT_INTERNAL void kernlift_tally_nest(kernlift_run *run)
{
    const kernlift_nest *nest = &run->nest;
    const kernlift_sizes *sizes = run->sizes;
    kernlift_tally *tally = &run->tally;
    double bytes = 0, passes = 1;
    tally->work += nest->work;
    tally->nests++;
    if (!run->is_real)
        kernlift_note_shape(run);
    if (run->is_real || kernlift_global.mode != KERNLIFT_MODE_AUTO)
        return;
    for (kernlift_int i = 0; i < nest->array_count; i++) {
        const kernlift_window *window = &nest->windows.at[i];
        if (!kernlift_is_empty(window->range))
            bytes += (double)kernlift_bytes(window->range) * (1 + 0.5 * window->is_written);
        if (!window->array->probed_how || !nest->is_vague)
            continue;
        /* A grid's rows have about an element for each iteration. */
        if (window->array->table && !window->array->has_rows)
            bytes += nest->elements * (double)kernlift_layout_bytes(window->array->layout) *
                     (1 + 0.5 * window->is_written);
        /* Without its extent: two elements for each work-item, and as much again if it comes back. */
        double guess =
            2 * nest->elements * (double)kernlift_layout_bytes(window->array->layout) * (1 + window->is_written);
        if (guess > tally->unknown_bytes / (double)nest->array_count && !window->array->has_rows)
            tally->unknown_bytes += guess;
        passes = nest->has_rows ? 1.25 : 2;
    }
    double items = kernlift_least(nest->items < 1 ? 1 : nest->items, (double)sizes->parallel_items);
    double scalar_ns = nest->work * (double)sizes->host_op_ps / 1000;
    tally->unkept_bytes += bytes;
    bytes = kernlift_least(bytes, 8 * nest->work);
    tally->host_ns += kernlift_nest_host_ns(run, scalar_ns, bytes);
    double computing = kernlift_contention(run) * scalar_ns * 100 / ((double)sizes->item_percent * items);
    double streaming = sizes->is_cpu ? kernlift_streaming_ns(sizes, bytes, (kernlift_int)items)
                                     : bytes * 1000 / (double)sizes->memory_mb_s;
    tally->kernel_ns += passes * kernlift_greater(computing, streaming);
    if (kernlift_is_futile(run))
        kernlift_decline(&run->task, "its nests are too small to pay for their launches");
}

/* Each probed array is guessed to have two elements for each of these, which is too many for one that is gathered. */
KERNLIFT_ENTRY void kernlift_run_walks(void *state, double elements)
{
    kernlift_nest *nest = &((kernlift_run *)state)->nest;
    nest->elements = kernlift_greater(nest->elements, elements / 3);
}

KERNLIFT_ENTRY void kernlift_run_in_turn(void *state, double steps)
{
    kernlift_run *run = state;
    run->tally.turns += kernlift_greater(steps, 0);
    run->tally.kernel_ns += kernlift_greater(steps, 0) * (double)run->sizes->step_ns;
}

KERNLIFT_INTERNAL double kernlift_link_ns(const kernlift_sizes *sizes, double bytes)
{
    /* Without pinned memory and threads, a transfer has a third of the speed. */
    return (bytes + 2 * kernlift_least(bytes, 1024 * (double)sizes->staged_kb)) * 1000 / (double)sizes->link_mb_s;
}

/* The call's transfers, beyond those that its region has made or must make anyway. */
KERNLIFT_LOCAL double kernlift_transfer_ns(const kernlift_run *run, int fits)
{
    static const kernlift_ledger nothing = {0};
    const kernlift_ledger *ledger = &run->ledger, *held = run->region ? &run->region->ledger : &nothing;
    double up = (double)kernlift_total_out(&ledger->missing, &held->valid);
    double down = (double)kernlift_total_out(&ledger->written, &held->written);
    double commands = (double)kernlift_min(ledger->missing.count + ledger->written.count, 64);
    if (kernlift_works_in_place(run))
        return (double)run->sizes->wait_ns;
    if (!fits)
        return kernlift_link_ns(run->sizes, 1.25 * run->tally.unkept_bytes + run->tally.unknown_bytes);
    if (run->sizes->share_memory)
        up = down;
    return kernlift_link_ns(run->sizes, up + down + run->tally.unknown_bytes) +
           commands * (double)run->sizes->launch_ns + (double)run->sizes->wait_ns;
}

KERNLIFT_INTERNAL void kernlift_add_savings(double saving_ns)
{
    if (saving_ns > 0)
        KERNLIFT_ADD(kernlift_global.savings_ns, (kernlift_int)kernlift_least(saving_ns, 1e15));
}

KERNLIFT_INTERNAL int kernlift_pays_for_start(const kernlift_run *run, double saving_ns)
{
    return (double)KERNLIFT_GET(kernlift_global.savings_ns) + saving_ns >= 1e3 * (double)run->sizes->startup_us;
}

KERNLIFT_INTERNAL int kernlift_is_worthwhile(kernlift_run *run)
{
    kernlift_int learnt = KERNLIFT_GET(run->task.entry->repeats);
    kernlift_int assumed = kernlift_max(1, kernlift_min(run->forecast.most_repeats, run->sizes->steered_repeats));
    double repeats = (double)(run->forecast.was_steered && learnt ? learnt : assumed);
    int fits = kernlift_call_fits(run);
    double host = repeats * run->tally.host_ns, transfers = kernlift_transfer_ns(run, fits);
    double commands = repeats * kernlift_command_ns(run), kernels = repeats * run->tally.kernel_ns;
    double saving = host - KERNLIFT_CAUTION * (transfers + run->tally.binding_ns + commands + kernels);
    KERNLIFT_LOG(
        "%s: estimated %.3f ms on the host; on a %s device, %.3f ms of transfers, %.3f of launches and %.3f of "
        "kernels",
        run->mark->name, host * 1e-6, run->sizes->is_cpu ? "CPU" : "GPU", (transfers + run->tally.binding_ns) * 1e-6,
        commands * 1e-6, kernels * 1e-6);
    /* A device that shares the host's memory keeps nothing between calls. */
    if (run->region && fits &&
        kernlift_region_gains(run, host, commands + kernels + (run->sizes->share_memory ? transfers : 0)))
        return 1;
    if (saving <= 0)
        return kernlift_decline(&run->task, "the device would not be faster");
    if (run->sizes != &kernlift_global.assumed_sizes || kernlift_pays_for_start(run, saving))
        return 1;
    /* A region adds its own when it ends. */
    if (!run->is_accounted)
        kernlift_add_savings(saving);
    return kernlift_decline(&run->task, "the savings so far do not pay for a start-up of %ld us",
                            run->sizes->startup_us);
}

KERNLIFT_INTERNAL void kernlift_learn(const kernlift_run *run)
{
    kernlift_entry *entry = run->task.entry;
    if (!run->is_real && KERNLIFT_GET(entry->futile_nests) < 1L << 20)
        KERNLIFT_ADD(entry->futile_nests, run->tally.nests);
    if (run->is_real && run->forecast.was_steered && !run->task.has_failed && run->forecast.work >= 1)
        KERNLIFT_SET(entry->repeats,
                     kernlift_max(1, (kernlift_int)kernlift_least(run->tally.work / run->forecast.work, 1e9)));
}
