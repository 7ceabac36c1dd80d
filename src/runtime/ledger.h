/* Where the current value of each host byte is, by address.
 *
 * A byte in `stored` has its value among the pending stores. Otherwise one in `written` may have it on the device, and
 * any other has it on the host. A rehearsal keeps the same books without mirrors, so that it foresees the transfers. */
#ifndef KERNLIFT_LEDGER_H
#define KERNLIFT_LEDGER_H

#include "device.h"

enum {
    KERNLIFT_ALIGNMENT = 256, /* that addresses keep on the device */
    KERNLIFT_MOST_BOXES = 32,
    KERNLIFT_NEAR = 8192      /* a gap that costs less to carry along than to skip */
};

/* Device memory that stands for a range of host addresses. The range may have holes that are not the program's. */
typedef struct kernlift_mirror {
    kernlift_range range;
    kernlift_block block;  /* none if it is packed */
    kernlift_int origin;   /* the address that its buffer's first byte stands for */
    kernlift_block before; /* earlier contents, from the aligned start of the range */
    int is_shared;         /* the buffer is the host's memory itself */
    int is_packed;         /* it lies in the heap, where a kernel can reach it from a pointer table */
    kernlift_int last_use; /* the device's count of commands then */
} kernlift_mirror;

typedef struct kernlift_parcel {
    kernlift_transfer transfer;
    kernlift_range range;     /* the transfer may start earlier, at a whole word */
    kernlift_block temporary; /* the mask, or the packed box */
} kernlift_parcel;

typedef struct kernlift_word_of_stores {
    kernlift_int address; /* a multiple of 8; 0: a free slot */
    char bytes[8];
} kernlift_word_of_stores;

typedef struct kernlift_ledger {
    kernlift_task *task;
    int is_rehearsal;
    int is_in_place; /* kernels write the host's memory */
    int is_resident; /* it outlasts the call, so it shares no memory and leaves no upload pending */
    KERNLIFT_LIST(kernlift_mirror) mirrors;
    kernlift_block heap;
    kernlift_int heap_used, kept_tables;
    kernlift_int heap_number; /* 0 until it keeps a table */
    kernlift_int era;         /* becomes 0 whenever a byte of a packed mirror is moved, given up or brought back */
    kernlift_set valid;   /* current on the device, or about to be */
    kernlift_set missing; /* the part of `valid` that awaits its upload */
    kernlift_set written; /* the spans of `dense`, `boxes` and `maybe`; a box counts only within this */
    kernlift_set dense;
    KERNLIFT_LIST(kernlift_box) boxes;
    kernlift_set maybe; /* goes back where it differs from `before` */
    kernlift_set saved; /* is in `before` */
    kernlift_int grain; /* bytes of `maybe` that change together; 0 while there are none */
    kernlift_set stored;
    kernlift_set unsent; /* the part of `stored` that the device lacks */
    KERNLIFT_LIST(kernlift_word_of_stores) words;
    KERNLIFT_LIST(kernlift_parcel) parcels; /* under way; nothing else here may change meanwhile */
} kernlift_ledger;

/* Stands in for the host's memory when results are kept aside. */
typedef struct kernlift_shadow {
    kernlift_range range;
    char *bytes;
} kernlift_shadow;
typedef KERNLIFT_LIST(kernlift_shadow) kernlift_shadows;

/* ---- mirror.c ---- */

enum { KERNLIFT_FOR_WRITING = 1, KERNLIFT_FOR_PACKING = 2 };

KERNLIFT_INLINE kernlift_int kernlift_aligned(kernlift_int address) { return address & -KERNLIFT_ALIGNMENT; }

/* Makes one mirror hold all of the range. It uploads nothing, and if it fails, the old mirrors stay. */
KERNLIFT_INTERNAL int kernlift_cover(kernlift_ledger *ledger, kernlift_range range, int purpose);
KERNLIFT_INTERNAL void kernlift_drop_mirror(kernlift_mirror *mirror);
/* Takes from `rest` its next piece that lies in a mirror. */
KERNLIFT_INTERNAL kernlift_mirror *kernlift_next_mirrored(const kernlift_ledger *ledger, kernlift_range *rest,
                                                          kernlift_range *piece);
KERNLIFT_INTERNAL kernlift_mirror *kernlift_mirror_of(const kernlift_ledger *ledger, kernlift_range range);
KERNLIFT_INTERNAL kernlift_handle kernlift_buffer_of(const kernlift_ledger *ledger, const kernlift_mirror *mirror);
/* Makes room in the heap for `bytes` beyond `heap_used`. That may replace its buffer. */
KERNLIFT_INTERNAL int kernlift_reserve_heap(kernlift_ledger *ledger, kernlift_int bytes);
/* Keeps the range's present contents in `before`, unless earlier ones are there. */
KERNLIFT_INTERNAL int kernlift_save(kernlift_ledger *ledger, kernlift_range range);

/* ---- ledger.c ---- */

/* The device needs the range's current values, which the next kernlift_upload brings. */
KERNLIFT_INTERNAL void kernlift_need(kernlift_ledger *ledger, kernlift_range range);
KERNLIFT_INTERNAL int kernlift_upload(kernlift_ledger *ledger);
/* Its two halves. The second also ends a download. */
KERNLIFT_INTERNAL void kernlift_start_upload(kernlift_ledger *ledger);
KERNLIFT_INTERNAL void kernlift_end_transfers(kernlift_ledger *ledger);
/* 0: there are too many boxes, and the caller must treat this one as written in part. */
KERNLIFT_INTERNAL int kernlift_note_written(kernlift_ledger *ledger, const kernlift_box *box);
/* The range must be valid. */
KERNLIFT_INTERNAL int kernlift_note_maybe_written(kernlift_ledger *ledger, kernlift_range range, kernlift_int grain);
/* Ends the era if the range has a part in the heap. */
KERNLIFT_INTERNAL void kernlift_disturb(kernlift_ledger *ledger, kernlift_range range);
KERNLIFT_INTERNAL void kernlift_note_invalid(kernlift_ledger *ledger, kernlift_range range);
/* The host has the range's current values. */
KERNLIFT_INTERNAL void kernlift_note_clean(kernlift_ledger *ledger, kernlift_range range);
KERNLIFT_INTERNAL int kernlift_read_current(kernlift_ledger *ledger, kernlift_range range, void *value);
/* Returns the mirrors to the pool. The sets stay. */
KERNLIFT_INTERNAL void kernlift_drop_mirrors(kernlift_ledger *ledger);
KERNLIFT_INTERNAL void kernlift_close_ledger(kernlift_ledger *ledger);

/* ---- bundle.c ---- */

/* Queues the small uploads among the parcels if there are many, and leaves the others. */
KERNLIFT_INTERNAL void kernlift_bundle_uploads(kernlift_ledger *ledger);

/* ---- stores.c ---- */

KERNLIFT_INTERNAL void kernlift_put_store(kernlift_ledger *ledger, kernlift_range range, const void *value);
/* Copies each pending byte of the range to its address plus `shift`. */
KERNLIFT_INTERNAL void kernlift_get_stores(const kernlift_ledger *ledger, kernlift_range range, kernlift_int shift);
KERNLIFT_INTERNAL void kernlift_drop_stores(kernlift_ledger *ledger);
KERNLIFT_INTERNAL int kernlift_send_stores(kernlift_ledger *ledger, kernlift_range range);

/* ---- download.c ---- */

/* Writes all that has changed within `clip` to the host, or to the shadows if there are any. It sets `has_begun` once
 * only the transfers themselves can fail. */
KERNLIFT_INTERNAL int kernlift_download(kernlift_ledger *ledger, kernlift_range clip, const kernlift_shadows *shadows,
                                        int *has_begun);
/* Its first half, without the pending stores. The bytes are there after kernlift_end_transfers and kernlift_finish. */
KERNLIFT_INTERNAL void kernlift_start_download(kernlift_ledger *ledger, kernlift_range clip,
                                               const kernlift_shadows *shadows, int *has_begun);
/* From a host address to its shadow. */
KERNLIFT_INTERNAL kernlift_int kernlift_shift(const kernlift_shadows *shadows, kernlift_int address);

#endif
