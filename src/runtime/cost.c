/* Whether a call gains from the device. It reads no clock, so the same calls always get the same answers. */
#include "run.h"

#define KERNLIFT_OPERATION_NS (1.0 / 3)

KERNLIFT_LOCAL double kernlift_least(double a, double b) { return a < b ? a : b; }

KERNLIFT_LOCAL double kernlift_host_ns(const kernlift_run *run)
{
    /* Threads share the memory's speed, so they do not quite add up. */
    double threads = run->mark->host_threads ? 1 + 0.75 * (double)(kernlift_global.host_threads - 1) : 1;
    return run->tally.work * KERNLIFT_OPERATION_NS / threads;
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
           kernlift_host_ns(run) < kernlift_least((double)nests * nest_ns * small_part, kernlift_command_ns(run));
}

KERNLIFT_INTERNAL void kernlift_tally_nest(kernlift_run *run)
{
    const kernlift_nest *nest = &run->nest;
    const kernlift_sizes *sizes = run->sizes;
    kernlift_tally *tally = &run->tally;
    double bytes = 0, passes = 1;
    tally->work += nest->work;
    tally->nests++;
    if (run->is_real || kernlift_global.mode != KERNLIFT_MODE_AUTO)
        return;
    for (kernlift_int i = 0; i < nest->array_count; i++) {
        const kernlift_window *window = &nest->windows.at[i];
        if (!kernlift_is_empty(window->range))
            bytes += (double)kernlift_bytes(window->range);
        if (!window->array->probed_how)
            continue;
        /* Without its extent: two elements for each work-item, and as much again if it comes back. */
        double guess =
            2 * nest->elements * (double)kernlift_layout_bytes(window->array->layout) * (1 + window->is_written);
        if (guess > tally->unknown_bytes / (double)nest->array_count)
            tally->unknown_bytes += guess;
        passes = 2;
    }
    double items = kernlift_least(nest->items < 1 ? 1 : nest->items, (double)sizes->parallel_items);
    double computing = nest->work * KERNLIFT_OPERATION_NS * 100 / ((double)sizes->item_percent * items);
    double streaming = kernlift_least(bytes, 8 * nest->work) * 1000 / (double)sizes->memory_mb_s;
    tally->kernel_ns += passes * (computing > streaming ? computing : streaming);
    if (kernlift_is_futile(run))
        kernlift_decline(&run->task, "its nests are too small to pay for their launches");
}

KERNLIFT_LOCAL double kernlift_transfer_ns(const kernlift_run *run)
{
    const kernlift_ledger *ledger = &run->ledger;
    double up = (double)kernlift_total(&ledger->missing), down = (double)kernlift_total(&ledger->written);
    double commands = (double)kernlift_min(ledger->missing.count + ledger->written.count, 64);
    if (run->sizes->share_memory)
        up = run->forecast.is_late ? down : (down = 0);
    return (up + down + run->tally.unknown_bytes) * 1000 / (double)run->sizes->link_mb_s +
           commands * (double)run->sizes->launch_ns + (double)run->sizes->wait_ns;
}

KERNLIFT_INTERNAL int kernlift_is_worthwhile(kernlift_run *run)
{
    /* An estimate is rough, and a loss is worse than a missed gain. */
    const double caution = 1.25;
    kernlift_process *process = &kernlift_global;
    kernlift_int learnt = KERNLIFT_GET(run->task.entry->repeats);
    double repeats = !run->forecast.was_steered ? 1 : (double)(learnt ? learnt : run->sizes->steered_repeats);
    double host = repeats * kernlift_host_ns(run), transfers = kernlift_transfer_ns(run);
    double commands = repeats * kernlift_command_ns(run), kernels = repeats * run->tally.kernel_ns;
    double saving = host - caution * (transfers + commands + kernels);
    KERNLIFT_LOG(
        "%s: estimated %.3f ms on the host; on a %s device, %.3f ms of transfers, %.3f of launches and %.3f of "
        "kernels",
        run->mark->name, host * 1e-6, run->sizes->is_cpu ? "CPU" : "GPU", transfers * 1e-6, commands * 1e-6,
        kernels * 1e-6);
    if (saving <= 0)
        return kernlift_decline(&run->task, "the device would not be faster");
    if (run->sizes != &process->assumed_sizes)
        return 1;
    kernlift_int saved_us = KERNLIFT_ADD(process->savings_ns, (kernlift_int)kernlift_least(saving, 1e15)) / 1000;
    return saved_us >= run->sizes->startup_us ||
           kernlift_decline(&run->task, "savings of %ld us so far do not pay for a start-up of %ld us", saved_us,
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
