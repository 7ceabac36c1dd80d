/* What host code in a region announces, and the transfers that follow. */
#include "region.h"

KERNLIFT_LOCAL kernlift_range kernlift_hull_with(kernlift_range hull, const kernlift_set *set)
{
    return set->count ? kernlift_hull(hull, (kernlift_range){set->at[0].first, set->at[set->count - 1].end}) : hull;
}

KERNLIFT_INTERNAL void kernlift_publish(const kernlift_region *region)
{
    kernlift_range hull[2] = {KERNLIFT_NOWHERE, KERNLIFT_NOWHERE};
    int is_holding = region && (region->ledger.mirrors.count || region->findings.count);
    int is_unknown = region && region->account.unknown_bytes > 0;
    if (region) {
        hull[0] = kernlift_hull_with(kernlift_hull_with(hull[0], &region->ledger.written), &region->account.written);
        for (kernlift_int i = 0; i < region->veils.count; i++)
            hull[0] = kernlift_hull_with(hull[0], &region->veils.at[i].covered);
        hull[1] = kernlift_hull_with(kernlift_hull_with(hull[0], &region->ledger.valid), &region->account.valid);
        for (kernlift_int i = 0; i < region->findings.count; i++)
            hull[1] = kernlift_hull_with(hull[1], &region->findings.at[i].steering);
    }
    for (int is_write = 0; is_write < 2; is_write++) {
        /* No address is in it, but the notices without one go through. */
        kernlift_int idle = is_unknown || (is_write && is_holding);
        kernlift_here.watched[is_write] =
            kernlift_is_empty(hull[is_write]) ? (kernlift_range){idle, idle} : hull[is_write];
    }
    kernlift_here.is_holding = is_holding;
}

KERNLIFT_INTERNAL kernlift_task kernlift_task_of(const kernlift_region *region)
{
    return (kernlift_task){.entry = region->entry, .failed_allocations = KERNLIFT_GET(kernlift_failed_allocations)};
}

KERNLIFT_INTERNAL void kernlift_stop_if_lost(kernlift_task *task)
{
    if (kernlift_is_going(task))
        return;
    kernlift_say("the region at %s cannot go on, since only the device had its results: %s", kernlift_here.place,
                 kernlift_string(&task->reason));
    kernlift_stop();
}

KERNLIFT_INTERNAL void kernlift_bring_back(kernlift_region *region, kernlift_range range)
{
    const kernlift_shadows none = {0};
    kernlift_ledger *ledger = &region->ledger;
    kernlift_task task = kernlift_task_of(region);
    int has_begun;
    if (!kernlift_meets(&ledger->written, range))
        return;
    ledger->task = &task;
    if (region->faults != kernlift_the_device.faults)
        KERNLIFT_TROUBLE(&task, "the device has failed");
    else if (kernlift_download(ledger, range, &none, &has_begun))
        kernlift_note_clean(ledger, range);
    kernlift_stop_if_lost(&task);
    ledger->task = 0;
}

KERNLIFT_INTERNAL void kernlift_forget_range(kernlift_region *region, kernlift_range range)
{
    kernlift_note_invalid(&region->ledger, range);
    kernlift_remove(&region->ledger.saved, range);
}

KERNLIFT_INTERNAL void kernlift_forget_mirrors(kernlift_region *region)
{
    kernlift_drop_mirrors(&region->ledger);
    kernlift_close_ledger(&region->ledger);
}

/* A forked child, or a program that is being stopped, must stay out of the driver. */
KERNLIFT_INTERNAL int kernlift_lock_for(kernlift_region *region)
{
    if (KERNLIFT_GET(kernlift_global.has_ended))
        return 0;
    kernlift_mutex_lock(&kernlift_global.device_lock);
    return region->is_busy = 1;
}

KERNLIFT_INTERNAL void kernlift_unlock_for(kernlift_region *region)
{
    region->is_busy = 0;
    kernlift_mutex_unlock(&kernlift_global.device_lock);
}

KERNLIFT_INTERNAL void kernlift_hand_over(kernlift_region *region, kernlift_range range, int is_write)
{
    kernlift_ledger *ledger = &region->ledger;
    int saved_errno = *kernlift_errno();
    int forgets = is_write && kernlift_bytes(range) == KERNLIFT_INT_MAX && ledger->mirrors.count;
    kernlift_unveil(region, range, 1);
    if ((forgets || kernlift_meets(&ledger->written, range)) && kernlift_lock_for(region)) {
        kernlift_bring_back(region, range);
        if (forgets)
            kernlift_forget_mirrors(region);
        kernlift_unlock_for(region);
    }
    if (is_write) {
        /* With room for the split, the removal cannot lose the valid bytes around written ones. */
        if (ledger->valid.count && !KERNLIFT_RESERVE(ledger->valid, ledger->valid.count + 2))
            kernlift_hand_over(region, KERNLIFT_EVERYWHERE, 0);
        kernlift_forget_range(region, range);
        kernlift_forget_findings(&region->findings, range);
    }
    *kernlift_errno() = saved_errno;
}

KERNLIFT_LOCAL void kernlift_take_notice(kernlift_region *region, kernlift_range range, int is_write)
{
    kernlift_account_notice(&region->account, range, is_write);
    kernlift_hand_over(region, range, is_write);
    kernlift_publish(region);
}

/* A host loop that announces one element after another would pay a round trip for each. So the more notices there
 * have been since the latest call, the more of the surroundings each one takes along. */
KERNLIFT_ENTRY void kernlift_run_notice(kernlift_int first, kernlift_int bytes, int is_write)
{
    enum { exact_notices = 8 };
    kernlift_region *region = kernlift_here.region;
    kernlift_range range = {first, first + kernlift_min(bytes, 1L << 60)};
    kernlift_unveil(region, range, 1);
    if (!kernlift_meets(is_write ? &region->ledger.valid : &region->ledger.written, range) &&
        !kernlift_meets(is_write ? &region->account.valid : &region->account.written, range)) {
        if (is_write && region->findings.count)
            kernlift_forget_findings(&region->findings, range);
        return;
    }
    kernlift_int steps = region->notices++ / exact_notices, reach = steps ? 1024L << kernlift_min(2 * steps, 40) : 0;
    kernlift_take_notice(region, (kernlift_range){kernlift_max(first - reach, 0), range.end + reach}, is_write);
}

KERNLIFT_ENTRY void kernlift_run_overwritten(kernlift_int first, kernlift_int bytes)
{
    kernlift_region *region = kernlift_here.region;
    kernlift_range range = {first, first + bytes};
    kernlift_task task = kernlift_task_of(region);
    int saved_errno = *kernlift_errno();
    if (kernlift_meets(&region->ledger.written, range)) {
        kernlift_note_clean(&region->ledger, range);
        kernlift_stop_if_lost(&task);
    }
    kernlift_unveil(region, range, 0);
    kernlift_remove(&region->account.written, range);
    *kernlift_errno() = saved_errno;
    kernlift_notice(first, bytes, 1);
}

/* The nearest of some far addresses that is not mapped. They are so far that the random layout of a process hardly
 * ever changes what lies between them. */
KERNLIFT_LOCAL kernlift_int kernlift_find_hole(kernlift_int from, kernlift_int direction)
{
    enum { asynchronous = 1, not_mapped = 12, largest_page = 65536 };
    for (kernlift_int distance = 1L << 32; distance < 1L << 48; distance *= 4) {
        kernlift_int page = (from + direction * distance) & -largest_page;
        if (page <= 0)
            break;
        if (kernlift_global.libc.msync((void *)page, 1, asynchronous) && *kernlift_errno() == not_mapped)
            return page;
    }
    return direction < 0 ? 1 : KERNLIFT_INT_MAX;
}

/* No object spans a hole in the address space, which tells the stack, large allocations and the rest apart. Whatever
 * the region holds was mapped at the latest call on the device, so a hole found since then stays one for it. */
KERNLIFT_LOCAL kernlift_range kernlift_neighbourhood(kernlift_region *region, kernlift_int inside)
{
    kernlift_range *known = region->neighbourhoods;
    int saved_errno = *kernlift_errno();
    if (inside < 0 || inside >= 1L << 57)
        return KERNLIFT_EVERYWHERE;
    for (int i = 0; i < KERNLIFT_KNOWN_NEIGHBOURHOODS; i++)
        if (known[i].first < inside && inside < known[i].end)
            return known[i];
    kernlift_move(known + 1, known, (KERNLIFT_KNOWN_NEIGHBOURHOODS - 1) * KERNLIFT_SIZEOF(*known));
    *known = (kernlift_range){kernlift_find_hole(inside, -1), kernlift_find_hole(inside, 1)};
    *kernlift_errno() = saved_errno;
    return *known;
}

KERNLIFT_ENTRY void kernlift_run_notice_object(kernlift_int inside, int is_write)
{
    kernlift_region *region = kernlift_here.region;
    kernlift_account_unknown(&region->account);
    kernlift_take_notice(region, kernlift_neighbourhood(region, inside), is_write);
}

KERNLIFT_ENTRY void kernlift_run_notice_all(int is_write)
{
    kernlift_account_unknown(&kernlift_here.region->account);
    kernlift_take_notice(kernlift_here.region, KERNLIFT_EVERYWHERE, is_write);
}

/* A failure counts among the device's faults, and stops the program when the results are wanted. */
KERNLIFT_ENTRY void kernlift_run_wait(void)
{
    kernlift_region *region = kernlift_here.region;
    kernlift_task task = kernlift_task_of(region);
    int saved_errno = *kernlift_errno();
    if (region->ledger.mirrors.count && kernlift_lock_for(region)) {
        kernlift_finish(&task);
        kernlift_unlock_for(region);
    }
    kernlift_free(task.reason.at);
    *kernlift_errno() = saved_errno;
}
