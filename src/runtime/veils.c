/* Under verification the host has run the original, so its memory would be current where a real run's is not. To make
 * a missing notice show, what a call in a region has changed gets its old values back until a notice asks for it. */
#include "region.h"

#ifdef KERNLIFT_VERIFY

enum { KERNLIFT_MOST_VEILS = 16 };

/* A byte that the host has written without notice is lost, as in a real run. If it is kept for a call instead, it
 * differs from the device's copy there. */
static void kernlift_switch_page(char *host, const char *from, const char *to, kernlift_int bytes, int keeps_writes)
{
    kernlift_int k = 0;
    if (__builtin_memcmp(from, to, (kernlift_size_t)bytes) == 0)
        return;
    /* Words that do not change may be another thread's. */
    for (unsigned old, fresh, seen; k + 4 <= bytes && (kernlift_int)host % 4 == 0; k += 4) {
        __builtin_memcpy(&old, from + k, 4);
        __builtin_memcpy(&fresh, to + k, 4);
        __builtin_memcpy(&seen, host + k, 4);
        if (old != fresh && seen != old)
            break;
        if (old != fresh)
            __builtin_memcpy(host + k, &fresh, 4);
    }
    for (; k < bytes; k++)
        if (from[k] != to[k] && !(keeps_writes && host[k] != from[k]))
            host[k] = to[k];
}

KERNLIFT_LOCAL void kernlift_switch_bytes(const kernlift_veil *veil, kernlift_range clip, const char *from,
                                          const char *to, int keeps_writes)
{
    for (kernlift_range piece; kernlift_next_in(&veil->covered, &clip, &piece);)
        for (kernlift_int at = piece.first, bytes; at < piece.end; at += bytes) {
            bytes = kernlift_min(piece.end - at, 4096 - at % 4096);
            kernlift_switch_page((char *)at, from + (at - veil->first), to + (at - veil->first), bytes, keeps_writes);
        }
}

KERNLIFT_LOCAL void kernlift_free_veil(kernlift_veil *veil)
{
    kernlift_free(veil->covered.at);
    kernlift_free(veil->stale);
}

KERNLIFT_LOCAL void kernlift_drop_veil(kernlift_region *region, kernlift_int index)
{
    kernlift_free_veil(&region->veils.at[index]);
    KERNLIFT_SPLICE(region->veils, index, 1, 0);
}

KERNLIFT_INTERNAL void kernlift_unveil(kernlift_region *region, kernlift_range range, int restores)
{
    for (kernlift_int i = region->veils.count - 1; i >= 0; i--) {
        kernlift_veil *veil = &region->veils.at[i];
        if (restores && !region->are_veils_lifted)
            kernlift_switch_bytes(veil, range, veil->stale, veil->current, 0);
        kernlift_remove(&veil->covered, range);
        if (!veil->covered.count)
            kernlift_drop_veil(region, i);
    }
}

KERNLIFT_INTERNAL void kernlift_lift_veils(kernlift_region *region)
{
    for (kernlift_int i = 0; i < region->veils.count && !region->are_veils_lifted; i++)
        kernlift_switch_bytes(&region->veils.at[i], KERNLIFT_EVERYWHERE, region->veils.at[i].stale,
                              region->veils.at[i].current, 1);
    region->are_veils_lifted = 1;
}

KERNLIFT_INTERNAL void kernlift_weave_veils(kernlift_run *run)
{
    const kernlift_ledger *ledger = &run->ledger;
    kernlift_region *region = run->region;
    for (kernlift_int i = 0; i < run->trial->recorded.count; i++)
        kernlift_unveil(region, run->trial->recorded.at[i], 0);
    for (kernlift_int i = 0; i < ledger->written.count && i < KERNLIFT_MOST_VEILS; i++) {
        kernlift_range range = ledger->written.at[i], rest = range, piece;
        kernlift_veil veil = {range.first, {0}, kernlift_allocate(2 * kernlift_bytes(range)), 0};
        while (kernlift_next_out(&ledger->stored, &rest, &piece))
            kernlift_add(&veil.covered, piece);
        if (region->veils.count == KERNLIFT_MOST_VEILS)
            kernlift_drop_veil(region, 0);
        if (veil.stale && KERNLIFT_PUSH(region->veils, veil))
            kernlift_move(veil.stale, (const char *)range.first, kernlift_bytes(range));
        else
            kernlift_free_veil(&veil);
    }
}

/* The gaps of a strided write are not the call's, and another thread may have changed them meanwhile. */
KERNLIFT_LOCAL void kernlift_take_current(kernlift_veil *veil, const kernlift_ledger *ledger)
{
    kernlift_int bytes = ledger->written.at[KERNLIFT_SEARCH(ledger->written, veil->first)].end - veil->first;
    kernlift_range range = {veil->first, veil->first + bytes}, rest, piece;
    veil->current = veil->stale + bytes;
    kernlift_int shift = (kernlift_int)veil->current - veil->first;
    kernlift_move(veil->current, veil->stale, bytes);
    for (rest = range; kernlift_next_in(&ledger->dense, &rest, &piece);)
        kernlift_move((char *)(piece.first + shift), (const char *)piece.first, kernlift_bytes(piece));
    for (rest = range; kernlift_next_in(&ledger->maybe, &rest, &piece);)
        kernlift_move((char *)(piece.first + shift), (const char *)piece.first, kernlift_bytes(piece));
    for (kernlift_int i = 0; i < ledger->boxes.count; i++)
        kernlift_box_copy(&ledger->boxes.at[i], range, shift, 0);
}

KERNLIFT_INTERNAL void kernlift_lower_veils(kernlift_region *region, const kernlift_trial *trial)
{
    if (!trial->has_results || trial->run->goes_in_pieces)
        kernlift_unveil(region, KERNLIFT_EVERYWHERE, 0);
    for (kernlift_int i = 0; i < region->veils.count; i++) {
        kernlift_veil *veil = &region->veils.at[i];
        if (!veil->current)
            kernlift_take_current(veil, &trial->run->ledger);
        kernlift_switch_bytes(veil, KERNLIFT_EVERYWHERE, veil->current, veil->stale, 1);
    }
    region->are_veils_lifted = 0;
    kernlift_publish(region);
}

#endif
