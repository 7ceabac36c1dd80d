/* Lists, text, sets of addresses, boxes and layouts: the parts that know nothing of devices. */
#ifndef KERNLIFT_SUPPORT_H
#define KERNLIFT_SUPPORT_H

#include "system.h"

/* The joined header makes this KERNLIFT_NO_EFFORT around the files that only set things up. */
#define KERNLIFT_EFFORT
#ifdef __clang__
#define KERNLIFT_NO_EFFORT __attribute__((__optnone__, __noinline__))
#else
#define KERNLIFT_NO_EFFORT __attribute__((__optimize__("O0")))
#endif

/* Cold code compiles sooner. Once the files are joined, only the entry points are visible. */
#define KERNLIFT_LOCAL static __attribute__((__cold__)) KERNLIFT_EFFORT
#ifdef KERNLIFT_JOINED
#define KERNLIFT_INTERNAL KERNLIFT_LOCAL __attribute__((__unused__))
#else
#define KERNLIFT_INTERNAL __attribute__((__cold__))
#endif
#define KERNLIFT_FORMAT(position) __attribute__((__format__(__printf__, position, position + 1)))

#define KERNLIFT_INT_MAX __LONG_MAX__
#define KERNLIFT_INT_MIN (-__LONG_MAX__ - 1)
#define KERNLIFT_SIZEOF(object) ((kernlift_int)sizeof(object))

/* ---- memory.c ---- */

/* A failed allocation returns null or leaves its list as it was, and is counted here. A call compares the count before
 * it acts on its bookkeeping, so that bookkeeping need not check each step. */
extern KERNLIFT_SHARED int kernlift_failed_allocations;

#define KERNLIFT_LIST(type)                                                                                            \
    struct {                                                                                                           \
        type *at;                                                                                                      \
        kernlift_int count, room;                                                                                      \
    }
#define KERNLIFT_RESERVE(list, wanted)                                                                                 \
    ((wanted) <= (list).room || kernlift_grow(&(list).at, &(list).room, wanted, KERNLIFT_SIZEOF(*(list).at)))
#define KERNLIFT_PUSH(list, item) (KERNLIFT_RESERVE(list, (list).count + 1) && ((list).at[(list).count++] = (item), 1))
/* Turns `removed` items at `index` into `added` ones, for which there is room. */
#define KERNLIFT_SPLICE(list, index, removed, added)                                                                   \
    (kernlift_move((list).at + (index) + (added), (list).at + (index) + (removed),                                     \
                   ((list).count - (index) - (removed)) * KERNLIFT_SIZEOF(*(list).at)),                                \
     (list).count += (added) - (removed))
#define KERNLIFT_COPY_LIST(to, from)                                                                                   \
    ((to).count = KERNLIFT_RESERVE(to, (from).count) ? (from).count : 0,                                               \
     kernlift_move((to).at, (from).at, (to).count * KERNLIFT_SIZEOF(*(to).at)))
#define KERNLIFT_MOVE_LIST(to, from) (kernlift_free((to).at), (to) = (from), __builtin_memset(&(from), 0, sizeof(from)))

KERNLIFT_INTERNAL void *kernlift_allocate(kernlift_int bytes); /* zeroed */
KERNLIFT_INTERNAL int kernlift_grow(void *items, kernlift_int *room, kernlift_int wanted, kernlift_int item_bytes);
KERNLIFT_INTERNAL void kernlift_move(void *to, const void *from, kernlift_int bytes);

/* ---- text.c ---- */

/* Ends in a null byte once anything has been added. */
typedef KERNLIFT_LIST(char) kernlift_text;

KERNLIFT_INTERNAL int kernlift_same(const char *a, const char *b);
KERNLIFT_INTERNAL int kernlift_is_digit(char c);
KERNLIFT_INTERNAL int kernlift_is_name_byte(char c);
KERNLIFT_INTERNAL kernlift_int kernlift_length(const char *string);
KERNLIFT_INTERNAL const char *kernlift_string(const kernlift_text *text);
KERNLIFT_INTERNAL void kernlift_append(kernlift_text *text, const void *bytes, kernlift_int count);
KERNLIFT_INTERNAL void kernlift_print_list(kernlift_text *text, const char *format, __builtin_va_list values);
KERNLIFT_INTERNAL void kernlift_print(kernlift_text *text, const char *format, ...) KERNLIFT_FORMAT(2);
/* With a decimal point in any locale. */
KERNLIFT_INTERNAL void kernlift_print_real(kernlift_text *text, double value, int digits);
/* Prints `, "key": ` and a JSON value. */
KERNLIFT_INTERNAL void kernlift_json_real(kernlift_text *text, const char *key, double value);
KERNLIFT_INTERNAL void kernlift_json_string(kernlift_text *text, const char *key, const char *value);
/* Reads digits and moves past them; -1 if there are none, or too many. */
KERNLIFT_INTERNAL kernlift_int kernlift_parse_count(const char **cursor);
KERNLIFT_INTERNAL unsigned long kernlift_hash(const char *bytes, kernlift_int count);
KERNLIFT_INTERNAL const char *kernlift_skip_bom(const char *text);

/* ---- ranges.c ---- */

/* Sorted and disjoint. */
typedef KERNLIFT_LIST(kernlift_range) kernlift_set;

KERNLIFT_INLINE kernlift_int kernlift_bytes(kernlift_range range) { return range.end - range.first; }
KERNLIFT_INLINE int kernlift_is_empty(kernlift_range range) { return range.first >= range.end; }

KERNLIFT_INLINE kernlift_range kernlift_common(kernlift_range a, kernlift_range b)
{
    return (kernlift_range){kernlift_max(a.first, b.first), kernlift_min(a.end, b.end)};
}

KERNLIFT_INLINE kernlift_range kernlift_hull(kernlift_range a, kernlift_range b)
{
    return (kernlift_range){kernlift_min(a.first, b.first), kernlift_max(a.end, b.end)};
}

KERNLIFT_INLINE kernlift_int kernlift_divide_up(kernlift_int a, kernlift_int b) { return a / b + (a % b > 0); }

/* The empty range that leaves a hull as it is. */
#define KERNLIFT_NOWHERE ((kernlift_range){KERNLIFT_INT_MAX, KERNLIFT_INT_MIN})
#define KERNLIFT_EVERYWHERE ((kernlift_range){0, KERNLIFT_INT_MAX})

/* The index of the first item that ends after `address`, in any sorted list whose items start with a range. */
KERNLIFT_INTERNAL kernlift_int kernlift_search(const void *items, kernlift_int count, kernlift_int item_bytes,
                                               kernlift_int address);
#define KERNLIFT_SEARCH(list, address) kernlift_search((list).at, (list).count, KERNLIFT_SIZEOF(*(list).at), address)

/* Also fills gaps of up to `gap` bytes beside the range. With -1, ranges that merely touch stay apart. */
KERNLIFT_INTERNAL void kernlift_add_near(kernlift_set *set, kernlift_range range, kernlift_int gap);
KERNLIFT_INTERNAL void kernlift_add(kernlift_set *set, kernlift_range range);
KERNLIFT_INTERNAL void kernlift_remove(kernlift_set *set, kernlift_range range);
/* Take from `rest` its next piece inside or outside the set, which may change between the steps. */
KERNLIFT_INTERNAL int kernlift_next_in(const kernlift_set *set, kernlift_range *rest, kernlift_range *piece);
KERNLIFT_INTERNAL int kernlift_next_out(const kernlift_set *set, kernlift_range *rest, kernlift_range *piece);
KERNLIFT_INTERNAL int kernlift_meets(const kernlift_set *set, kernlift_range range);
KERNLIFT_INTERNAL int kernlift_covers(const kernlift_set *set, kernlift_range range);
KERNLIFT_INTERNAL kernlift_int kernlift_total(const kernlift_set *set);
/* The bytes of `set` that are in the other, and that are not. */
KERNLIFT_INTERNAL kernlift_int kernlift_total_in(const kernlift_set *set, const kernlift_set *other);
KERNLIFT_INTERNAL kernlift_int kernlift_total_out(const kernlift_set *set, const kernlift_set *other);
KERNLIFT_INTERNAL void kernlift_add_all(kernlift_set *set, const kernlift_set *more);

/* ---- box.c ---- */

enum { KERNLIFT_BOX_AXES = 4 };

/* Runs of `run` bytes at span.first + i0 * stride0 + ...; strides ascend, and exceed `run`. No axes: it is dense. */
typedef struct kernlift_box {
    kernlift_range span;
    kernlift_int run;
    int axes;
    kernlift_axis axis[KERNLIFT_BOX_AXES];
} kernlift_box;

enum { KERNLIFT_BOX_EMPTY, KERNLIFT_BOX_EXACT, KERNLIFT_BOX_WIDENED, KERNLIFT_BOX_INVALID };

KERNLIFT_INTERNAL kernlift_box kernlift_dense_box(kernlift_range span);
/* The bytes of a kernlift_touch. A box with too many axes is widened to its span. */
KERNLIFT_INTERNAL int kernlift_make_box(kernlift_box *box, kernlift_int base, kernlift_int unit, kernlift_int first,
                                        int axes, const kernlift_axis *axis);
KERNLIFT_INTERNAL kernlift_int kernlift_box_bytes(const kernlift_box *box);
/* These three may miss a yes, but never give a wrong one. */
KERNLIFT_INTERNAL int kernlift_box_contains(const kernlift_box *outer, const kernlift_box *inner);
KERNLIFT_INTERNAL int kernlift_boxes_apart(const kernlift_box *a, const kernlift_box *b);
KERNLIFT_INTERNAL int kernlift_box_absorb(kernlift_box *box, const kernlift_box *other);
/* For each of the box's bytes within `clip`, copies from its address plus `from` to its address plus `to`. */
KERNLIFT_INTERNAL void kernlift_box_copy(const kernlift_box *box, kernlift_range clip, kernlift_int to,
                                         kernlift_int from);

/* ---- layout.c ---- */

typedef struct kernlift_member {
    const char *name;
    kernlift_int name_length, bytes, offset, count;
    char kind; /* 'i', 'u', 'f' or 'p' */
} kernlift_member;

KERNLIFT_INTERNAL kernlift_int kernlift_layout_bytes(const char *layout);
/* Steps through the members; `cursor` starts as the layout. A scalar is one member without a name. */
KERNLIFT_INTERNAL int kernlift_next_member(const char **cursor, kernlift_member *member);

#endif
