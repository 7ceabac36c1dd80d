/* Single values that wait for the commit. The ledger's sets say which bytes; a hash table of words holds them. */
#include "ledger.h"

/* The word's slot, or the free one for it. */
KERNLIFT_LOCAL kernlift_word_of_stores *kernlift_slot_of(const kernlift_ledger *ledger, kernlift_int address)
{
    kernlift_int slot = (kernlift_int)(((unsigned long)address >> 3) * 0x9E3779B97F4A7C15 >> 32);
    for (;; slot++) {
        kernlift_word_of_stores *word = &ledger->words.at[slot & (ledger->words.room - 1)];
        if (!word->address || word->address == address)
            return word;
    }
}

KERNLIFT_LOCAL int kernlift_make_slot(kernlift_ledger *ledger)
{
    kernlift_word_of_stores *old = ledger->words.at;
    kernlift_int old_room = ledger->words.room, room = kernlift_max(16, 2 * old_room);
    if (2 * ledger->words.count < old_room)
        return 1;
    kernlift_word_of_stores *words = kernlift_allocate(room * KERNLIFT_SIZEOF(*words));
    if (!words)
        return 0;
    ledger->words.at = words;
    ledger->words.room = room;
    for (kernlift_int i = 0; i < old_room; i++)
        if (old[i].address)
            *kernlift_slot_of(ledger, old[i].address) = old[i];
    kernlift_free(old);
    return 1;
}

KERNLIFT_INTERNAL void kernlift_put_store(kernlift_ledger *ledger, kernlift_range range, const void *value)
{
    for (kernlift_int address = range.first & -8; address < range.end; address += 8) {
        kernlift_range part = kernlift_common(range, (kernlift_range){address, address + 8});
        if (!kernlift_make_slot(ledger))
            return;
        kernlift_word_of_stores *word = kernlift_slot_of(ledger, address);
        ledger->words.count += !word->address;
        word->address = address;
        kernlift_move(word->bytes + (part.first & 7), (const char *)value + (part.first - range.first),
                      kernlift_bytes(part));
    }
    kernlift_add(&ledger->stored, range);
    kernlift_add(&ledger->unsent, range);
}

KERNLIFT_INTERNAL void kernlift_get_stores(const kernlift_ledger *ledger, kernlift_range range, kernlift_int shift)
{
    for (kernlift_range piece; kernlift_next_in(&ledger->stored, &range, &piece);)
        for (kernlift_int address = piece.first & -8; address < piece.end; address += 8) {
            kernlift_range part = kernlift_common(piece, (kernlift_range){address, address + 8});
            const char *bytes = kernlift_slot_of(ledger, address)->bytes + (part.first & 7);
            if (__builtin_memcmp((char *)(part.first + shift), bytes, (kernlift_size_t)kernlift_bytes(part)) != 0)
                kernlift_move((char *)(part.first + shift), bytes, kernlift_bytes(part));
        }
}

/* The range lies in one mirror that is not shared, and no upload is outstanding. */
KERNLIFT_INTERNAL int kernlift_send_stores(kernlift_ledger *ledger, kernlift_range range)
{
    for (kernlift_range rest = range, piece; kernlift_next_in(&ledger->unsent, &rest, &piece);) {
        const kernlift_mirror *mirror = kernlift_mirror_of(ledger, piece);
        char *bytes = mirror ? kernlift_allocate(kernlift_bytes(piece)) : 0;
        if (bytes) {
            kernlift_get_stores(ledger, piece, (kernlift_int)bytes - piece.first);
            kernlift_exchange(ledger->task, 1, kernlift_buffer_of(ledger, mirror), piece.first - mirror->origin, bytes,
                              kernlift_bytes(piece));
        }
        kernlift_free(bytes);
        kernlift_add(&ledger->valid, piece);
    }
    kernlift_remove(&ledger->unsent, range);
    return kernlift_is_going(ledger->task);
}

KERNLIFT_INTERNAL void kernlift_drop_stores(kernlift_ledger *ledger)
{
    kernlift_free(ledger->words.at);
    ledger->words.at = 0;
    ledger->words.count = ledger->words.room = ledger->stored.count = ledger->unsent.count = 0;
}
