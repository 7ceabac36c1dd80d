#include "probe.h"

typedef struct { float x, y; } point;
struct shape { int kind; point corners[2]; union { int id; char name[4]; }; };

static const int primes[] = { 2, 3, [4] = 11, 13, [2] = 5 };
static const short grid[][3] = { 1, 2, 3, { 4 }, 7, [3][1] = -1, 9 };
static const struct shape shapes[] = { 1, 0.5, 1.5, 2, 3, 42, { .corners[1].y = 1.0 / 3, .kind = sizeof primes } };
static const char words[][4] = { "ab", { "wxyz" }, [2] = "\xff" };
static const unsigned char ranged[8] = { [1 ... 5] = 1 << 7, [3] = 300 - 45 };
static const double scale = 1 / 3.0f;
enum { PRIMES = sizeof primes / sizeof *primes };

CASE(tables)
{
    static const long local[] = { PRIMES, (long)2.9, -1u };
    for (int i = 0; i < PRIMES; i++) SEE(primes[i]);
    for (int i = 0; i < 12; i++) SEE(grid[i / 3][i % 3]), SEE(words[i / 4][i % 4]), SEE(ranged[i % 8] + local[i % 3]);
    SEE(sizeof grid), SEE(shapes[0].id), SEE_REAL(shapes[0].corners[1].x), SEE_REAL(shapes[1].corners[1].y * scale);
}

static point add(point p, point q) { return (point){ p.x + q.x, .y = p.y + q.y }; }
static float first(const point *p) { return p->x; }

CASE(locals)
{
    point p = { a, b }, zero = {};
    struct shape s = { .corners = { p, add(p, p) }, 7 }, t = { a++, p, 1, 2 }, *ps = &s;
    int counts[] = { a, [3] = b }, scalar = { 4 };
    char text[] = "hi";
    SEE_REAL(ps->corners[1].y), SEE(ps->id), SEE_REAL(t.corners[1].y), SEE(t.kind + a), SEE(sizeof counts + scalar);
    SEE_REAL(add(p, zero).y), SEE_REAL((a ? p : zero).x), SEE_REAL(first(&(point){ b })), SEE(((int[]){ a, b })[1]);
    t = s;
    SEE_REAL((*t.corners).x), SEE(text[1] + text[2]), SEE(counts[2]), SEE(3[counts]), SEE_REAL(((point){}).x);
}

CASE(pointers)
{
    int m[3][4] = { { 1, 2, 3, 4 }, { a, b } }, (*row)[4] = m, *end = &m[1][4];
    unsigned back = 3;
    SEE(**m), SEE(*(*(m + 1) + 1)), SEE((*++row)[0]), SEE(*(end - back)), SEE(end - *row), SEE(row - m), SEE((&a)[0]);
    SEE((*&m)[1][1]), SEE(end > *row), SEE(!end), SEE(end != NULL), SEE(*(1 + *m)), SEE(sizeof *row), SEE((_Bool)end);
}

static int corner(int n, int m, int k, int cube[n][m][k][2])
{
    int last = m - 1;
    m = 100;
    return cube[n - 1][last][k - 1][1] + sizeof cube[0] + *(*(*(*(cube + 1) + 1) + 1) + 1);
}

CASE(variable_lengths)
{
    int rows = 2 + (a & 1), cols = 2 + (b & 3), store[3 * 5 * 3 * 2];
    const int three = 3;
    int fixed[three];
    for (int i = 0; i < 90; i++) store[i] = i;
    int (*view)[cols + 1] = (int (*)[cols + 1])store;
    typedef int line[rows++];
    line *lines = (line *)store;
    SEE(view[2][1]), SEE(sizeof *view), SEE(&view[3] - view), SEE((view + 2)[1][0]), SEE(lines[2][1]), SEE(sizeof(line));
    view++;
    SEE(**view), SEE(sizeof fixed), SEE(rows), SEE(corner(2, cols, 3, (void *)store)), SEE(sizeof(int[rows][3]));
}
