/* interface 5ce0 */
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#define ARRAY(name) global char *name##_buffer, long name##_offset
#define AT(type, name) ((global type *)(name##_buffer + name##_offset))

kernel void axpy(long n, int a, ARRAY(x), ARRAY(y))
{
    long i = get_global_id(0);
    if (i < n)
        AT(int, y)[i] += a * AT(int, x)[i];
}

kernel void bump(long n0, long n1, long n2, long stride0, long stride1, long stride2, ARRAY(m))
{
    long i = get_global_id(0), j = get_global_id(1), k = get_global_id(2);
    if (i < n0 && j < n1 && k < n2)
        AT(int, m)[i * stride0 + j * stride1 + k * stride2] += 1;
}

kernel void average(long n, ARRAY(from), ARRAY(to))
{
    long j = get_global_id(0) + 1, i = get_global_id(1) + 1;
    global int *p = AT(int, from) + i * n + j;
    if (i < n - 1 && j < n - 1)
        AT(int, to)[i * n + j] = (p[-1] + p[1] + p[-n] + p[n]) / 4;
}

kernel void sum(long n, ARRAY(x), global int *total, local int *part)
{
    part[get_local_id(0)] = 0;
    for (long i = get_global_id(0); i < n; i += get_global_size(0))
        part[get_local_id(0)] += AT(int, x)[i];
    atomic_add(total, part[get_local_id(0)]);
}

/* Each element of a box gets a value from its place and from the source, or with `sparse` only some do. */
kernel void paint(long n0, long n1, long n2, long stride0, long stride1, long stride2, long reads, int salt, int sparse,
                  ARRAY(source), ARRAY(target))
{
    long i = get_global_id(0), j = get_global_id(1), k = get_global_id(2);
    long at = i * stride0 + j * stride1 + k * stride2;
    if (i >= n0 || j >= n1 || k >= n2)
        return;
    uint value = (uint)at * 2654435761u + salt + (reads ? AT(uint, source)[abs(at) % reads] : 0);
    if (!sparse || value % 3 == 0)
        AT(uint, target)[at] = value;
}

kernel void set_reals(long n, float error, ARRAY(items))
{
    long i = get_global_id(0);
    if (i >= n)
        return;
    global char *item = AT(char, items) + 32 * i;
    item[0] = (char)-i;
    item[1] = 77; /* padding */
    ((global float *)item)[1] = i == 3 ? NAN : i == 4 ? error : i * (1 + error);
    ((global double *)item)[1] = ((global double *)item)[2] = 0.5 * i;
    ((global long *)item)[3] = 99; /* a pointer */
}

/* ---- Probes and rows ---- */

static void widen(volatile global long *bound, long value, bool is_end)
{
    for (long seen = *bound; is_end ? value > seen : value < seen; seen = *bound)
        atom_cmpxchg(bound, seen, value);
}

/* Asks for the bytes, and says whether they are there. */
static bool want(global long *table, long window, long first, long bytes)
{
    global long *w = table + 1 + 5 * window;
    widen(w + 3, first, false);
    widen(w + 4, first + bytes, true);
    return first >= w[0] && first + bytes <= w[1];
}

static bool need(global long *table, long window, long first, long bytes)
{
    if (want(table, window, first, bytes))
        return true;
    table[0] = 1;
    return false;
}

static global char *row(global char *place) { return place + (*(global long *)place << 24 >> 24); }
static long window_of(global char *place) { return *(global ulong *)place >> 40; }

kernel void thirds(long n, ARRAY(kept))
{
    long i = get_global_id(0);
    if (i < n)
        AT(int, kept)[i] = 3 * i;
}

kernel void scatter_probe(global long *table, long n, ARRAY(index))
{
    for (long i = get_global_id(0); i < n; i += get_global_size(0)) {
        want(table, 2, 4L * AT(int, index)[i], 4);
        want(table, 1, 4L * (AT(int, index)[i] / 2), 4);
    }
}

kernel void scatter(long n, ARRAY(index), ARRAY(in), ARRAY(out))
{
    long i = get_global_id(0);
    if (i < n)
        AT(int, out)[AT(int, index)[i]] = AT(int, in)[AT(int, index)[i] / 2];
}

kernel void rows_probe(global long *table, long height, long width, ARRAY(in), ARRAY(out))
{
    for (long y = get_global_id(0); y < height; y += get_global_size(0)) {
        if (need(table, 0, 8 * y, 8) && AT(long, in)[y])
            want(table, window_of(AT(char, in) + 8 * y), 0, 4 * width);
        if (need(table, 2, 8 * y, 8))
            want(table, window_of(AT(char, out) + 8 * y), 0, 4 * width);
    }
}

kernel void rows_add(long height, long width, ARRAY(in), ARRAY(out))
{
    long x = get_global_id(0), y = get_global_id(1);
    if (x < width && y < height && AT(long, in)[y])
        ((global int *)row(AT(char, out) + 8 * y))[x] = ((global int *)row(AT(char, in) + 8 * y))[x] + 1;
}

kernel void cube_probe(global long *table, long n, ARRAY(cube))
{
    for (long i = get_global_id(0); i < n * n; i += get_global_size(0)) {
        global char *plane = AT(char, cube) + 8 * (i / n);
        long window = window_of(plane);
        if (need(table, window, 8 * (i % n), 8))
            want(table, window_of(AT(char, cube) + table[1 + 5 * window + 2] + 8 * (i % n)), 0, 4 * n);
    }
}

kernel void cube_negate(long n, ARRAY(cube))
{
    long x = get_global_id(0), y = get_global_id(1), z = get_global_id(2);
    if (x < n && y < n && z < n)
        ((global int *)row(row(AT(char, cube) + 8 * z) + 8 * y))[x] *= -1;
}

/* A list is an int count, an int total and a pointer. */
kernel void lists_probe(global long *table, long n, ARRAY(lists))
{
    for (long i = get_global_id(0); i < n; i += get_global_size(0))
        if (AT(int, lists)[4 * i])
            want(table, window_of(AT(char, lists) + 16 * i + 8), 0, 4 * AT(int, lists)[4 * i]);
}

kernel void lists_total(long n, ARRAY(lists))
{
    long i = get_global_id(0);
    for (int k = 0; i < n && k < AT(int, lists)[4 * i]; k++)
        AT(int, lists)[4 * i + 1] += ((global int *)row(AT(char, lists) + 16 * i + 8))[k];
}
