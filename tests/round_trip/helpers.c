/* Helpers, block copies and structs. No case keeps a call once normalised. */
#include <stdint.h>
#include <string.h>

typedef struct { float x, y; } vec;
struct view { const int *data; int dims[2]; struct { long *sum; } out; };

static void add(long *total, long amount) { *total += amount; }
static uint32_t next(uint32_t *state) { *state = *state * 1664525u + 1013904223u; return *state >> 8; }
static void add_next(long *total, uint32_t *state) { add(total, next(state) % 10); }
static int at(int row, int column, int width) { return row * width + column; }
static int clamped(int x, int low, int high) { if (x < low) return low; if (x > high) x = high; return x; }
static vec swapped(const vec *v) { vec r = {v->y, v->x}; return r; }
static long old_and_new(long *cell, long old) { *cell += 5; return old * 100 + *cell; }
static void halve(int n, int *out) { n /= 2; *out = n; }
static int get(struct view v, int i) { return v.data[i % v.dims[1]]; }
static struct view view_of(const int *data, long *sum) { struct view v = {data, {1, 3}, {sum}}; return v; }

static int find(const int *a, int n, int wanted)
{
    if (n <= 0) return -2;
    for (int i = 0; i < n; i++)
        if (a[i] == wanted) return i;
    return -1;
}

long case_nested(int n) { long s = 0; uint32_t state = (uint32_t)n; for (int i = 0; i < n; i++) add_next(&s, &state); return s; }
long case_formulas(int n) { return at(clamped(n, 2, 7), n, 10); }
long case_struct_result(int n) { vec v = {1, (float)n}; v = swapped(&v); return (long)(v.x * 10 + v.y); }
long case_argument_changes(int n) { long x = n; return old_and_new(&x, x); }
long case_parameter_changes(int n) { int half; halve(n, &half); return n * 100 + half; }
long case_early_returns(int n) { int a[12] = {5, 3, 9, 1, 7}; return find(a, n, n) * 100 + find(a + 1, n - 1, 1); }
long case_conditional_call(int n) { uint32_t state = 1; return (n > 3 && next(&state) > 5) + (long)state; }

long case_struct_of_pointers(int n)
{
    int a[3] = {4, 5, 6}, b[3] = {7, 8, 9};
    long sum = 0;
    struct view v = view_of(a, &sum), w = {b, {1, 2}, {&sum}}, chosen = n % 2 ? v : w;
    w = (struct view){v.data, {w.dims[1], w.dims[0]}, w.out};
    *chosen.out.sum += get(chosen, n) * 10 + get(w, n);
    return sum;
}

long case_memset(int n)
{
    int a[12], grid[3][4];
    float f[2];
    vec v[2];
    unsigned char bytes[12] = {0};
    memset(a, 0xff, sizeof a);
    memset(a, 0, (size_t)n * sizeof *a);
    memset(grid, 1, sizeof grid);
    memset(&grid[0][0], 0, 6 * sizeof(int));
    memset(f, 0x40, sizeof f);
    memset(v, 0, sizeof v);
    memset(bytes, n, (size_t)n);
    memset(&a[11], n, 3);
    return a[3] + (long)a[11] + grid[1][1] + grid[1][2] + (long)(f[1] * 1000 + v[1].y) + bytes[4];
}

long case_memcpy(int n)
{
    int a[12] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}, b[12] = {0};
    size_t bytes = (size_t)n * sizeof(int);
    float f = (float)n;
    uint32_t bits, unaligned;
    memcpy(b, a, bytes);
    memcpy(&bits, &f, sizeof bits);
    memcpy(&unaligned, (char *)a + 3, 4);
    return b[5] + (long)bits + unaligned;
}

long case_memmove(int n)
{
    int a[16] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}, b[2];
    long s = 0;
    memmove(a + n, a + 2, 4 * sizeof(int));
    memmove(a + 1, a, 3 * sizeof(int));
    memmove(b, a, sizeof b);
    for (int i = 0; i < 16; i++) s = s * 3 + a[i];
    return s + b[1];
}

long case_length_is_overwritten(int n) { int a[4] = {3, n, n, n}; memset(a, 0, (size_t)a[0] * sizeof(int)); return a[2] * 100 + a[3]; }
