/* What a region gives up when the device's memory runs short. */
#include "region.h"

KERNLIFT_INTERNAL void kernlift_evict_all(kernlift_region *region)
{
    if (region->ledger.mirrors.count)
        KERNLIFT_LOG("the region at %s gives up its device memory to make room", kernlift_here.place);
    kernlift_bring_back(region, KERNLIFT_EVERYWHERE);
    kernlift_forget_mirrors(region);
}

/* The mirror that has gone unused for longest, or -1. The rows of pointer tables share one buffer, and go together. */
KERNLIFT_LOCAL kernlift_int kernlift_idlest_mirror(const kernlift_ledger *ledger, const kernlift_set *windows)
{
    const kernlift_mirror *mirrors = ledger->mirrors.at;
    kernlift_int idlest = -1;
    for (kernlift_int i = 0; i < ledger->mirrors.count; i++)
        if (!mirrors[i].is_packed && !kernlift_meets(windows, mirrors[i].range) &&
            (idlest < 0 || mirrors[i].last_use < mirrors[idlest].last_use))
            idlest = i;
    return idlest;
}

KERNLIFT_LOCAL void kernlift_evict(kernlift_region *region, kernlift_int index)
{
    kernlift_ledger *ledger = &region->ledger;
    kernlift_range range = ledger->mirrors.at[index].range;
    KERNLIFT_LOG("the region at %s gives up %ld bytes of device memory to make room", kernlift_here.place,
                 kernlift_bytes(range));
    kernlift_bring_back(region, range);
    kernlift_forget_range(region, range);
    kernlift_drop_mirror(&ledger->mirrors.at[index]);
    KERNLIFT_SPLICE(ledger->mirrors, index, 1, 0);
}

KERNLIFT_INTERNAL void kernlift_make_room(kernlift_region *region, const kernlift_forecast *forecast)
{
    const kernlift_device *device = &kernlift_the_device;
    double limit = kernlift_least(0x1p20 * (double)device->sizes.resident_mb, 768 * (double)device->sizes.device_kb);
    double wanted = 0;
    for (kernlift_int i = 0; i < forecast->windows.count; i++) {
        kernlift_range window = forecast->windows.at[i];
        const kernlift_mirror *mirror = kernlift_mirror_of(&region->ledger, window);
        if (!mirror || mirror->range.first > window.first || mirror->range.end < window.end)
            wanted += (double)kernlift_bytes(window);
    }
    wanted += kernlift_least(wanted, forecast->unsure_bytes);
    /* What is there already may stay beyond the limit, as long as the call has its scratch memory. */
    if (wanted < 1)
        limit = 1024 * (double)device->sizes.device_kb;
    while (region->ledger.mirrors.count &&
           (double)(device->held_bytes - device->pooled_bytes) + wanted + forecast->scratch_bytes > limit) {
        kernlift_int idlest = kernlift_idlest_mirror(&region->ledger, &forecast->windows);
        if (idlest < 0)
            kernlift_evict_all(region);
        else
            kernlift_evict(region, idlest);
    }
}
