/* What the random functions and their driver share. */
#include <assert.h>
#include <math.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_ARRAYS = 16, MOST_KEPT = 96 };

struct record {
    float weight;
    int count;
    short part[3];
    unsigned char tag, unused;
};

struct array {
    /* ROWS are pointers into the array before. */
    enum { END, SIGNED, UNSIGNED, REALS, INDICES, OFFSETS, RECORDS, ROWS } contents;
    int size;
};
#define NUMBERS(type) {(type)1.5 > 1 ? REALS : (type)-1 < 1 ? SIGNED : UNSIGNED, sizeof(type)}

struct call {
    long n, m, s, t, x;
    void *arrays[MOST_ARRAYS];
    /* Results that lie in no array. */
    int kept_count;
    long double kept[MOST_KEPT];
};

struct function {
    long seed;
    void (*run)(struct call *);
    struct array arrays[MOST_ARRAYS];
};

/* Host code that kernlift cannot see into. */
void note(const void *memory);

static inline void keep(struct call *call, long double value) { call->kept[call->kept_count++] = value; }

static const int steps[4] = {0, 3, -1, 1};

static inline int smaller(int a, int b) { return a < b ? a : b; }

static inline int digits(unsigned value)
{
    int count = 0;
    for (; value; value /= 10)
        count++;
    return count;
}

static inline struct record turned(struct record old)
{
    old.part[0] = old.part[2];
    old.weight = -old.weight;
    return old;
}
