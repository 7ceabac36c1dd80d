/* Loops. A `counted_` case has only counted loops once normalised; an `uncounted_` case keeps one that is not. */

long counted_up_declared_inside(int n) { long s = 0; for (int i = 0; i < n; i++) s = s * 3 + i; return s; }
long counted_read_afterwards(int n) { long s = 0; int i; for (i = 2; i < n; i += 3) s += i; return s * 100 + i; }
long counted_down(int n) { long s = 0; int i; for (i = n - 1; i >= 0; --i) s = s * 2 + i; return s * 100 + i; }
long counted_negative_step(int n) { long s = 0; for (int i = n; i > 0; i += -2) s = s * 2 + i; return s; }
long counted_mirrored(int n) { long s = 0; for (unsigned long i = 0; (unsigned long)n > i + 1; i++) s += (long)i; return s; }
long counted_differs(int n) { long s = 0; for (int i = 0; i != n; i = 1 + i) s = s * 2 + i; return s; }
long counted_bare(int n) { long s = 0; for (; n; n--) s = s * 2 + n; return s * 10 + n; }
long counted_narrow(int n) { long s = 0; unsigned char c; for (c = 250; c != n; c++) s += c; return s * 1000 + c; }
long counted_two_bounds(int n) { int i; for (i = 0; i < n && i * i < 30; i++) ; return i; }
long counted_variable_step(int n) { long s = 0; int i, d = n % 3 + 1; for (i = 0; i < n; i += d) s += i; return s * 100 + i; }

long counted_break_and_continue(int n)
{
    long s = 0;
    int i;
    for (i = 0; i < n; i++) {
        if (i == 2) continue;
        switch (i) { case 3: s += 7; break; case 4: continue; default: s++; }
        if (i == 7) break;
        s += i;
    }
    return s * 100 + i;
}

long counted_goto_out(int n)
{
    int i, j = -1;
    for (i = 0; i < n; i++)
        for (j = 0; j < i; j++)
            if (i * j == 12) goto found;
    j += 50;
found:
    return i * 100 + j;
}

long counted_several_steps(int n)
{
    long s = 0;
    int i, j, k = 0;
    for (i = 0, j = 100; i < n; j -= i, i++, k += i) {
        if (i % 3 == 1) continue;
        if (i == 9) break;
        s += j * k;
    }
    return ((s * 100 + i) * 200 + j) * 100 + k;
}

long counted_while(int n) { long s = 0; int i = 1; while (i <= n) { s += i; i++; } return s * 100 + i; }

long counted_step_in_the_middle(int n)
{
    int a[16] = {0}, i = 0;
    while (i < n) {
        if (i == 10) break;
        a[i++] = n;
        if (i == 3) continue;
        if (i == 7 && n == 8) break;
        a[15] += i;
    }
    return (a[0] + a[2] + a[15]) * 100 + i;
}

long counted_test_in_the_body(int n) { int i = 0; long s = 0; for (;;) { if (i >= n) break; s += i; i++; } return s * 100 + i; }
long counted_post_decrement(int n) { long s = 0; for (unsigned i = (unsigned)n; i-- > 0;) s = s * 2 + i; return s; }
long counted_pre_decrement(int n) { long s = 0; int i = n; while (--i >= 0) s = s * 2 + i; return s * 10 + i; }
long counted_while_decrement(int n) { long s = 0; while (n--) s = s * 2 + n; return s * 10 + n; }
long counted_post_increment(int n) { long s = 0; int i = 0; while (i++ < n) s += i; return s * 100 + i; }

long counted_decrement_with_exits(int n)
{
    unsigned i = (unsigned)n;
    while (i--) {
        if (i == 9) continue;
        if (i == 7) goto out;
        if (i == 4) break;
    }
    i += 100;
out:
    return i;
}

long counted_unlimited(int n) { int limit = -1 - n, s = 0; while (limit--) if (++s == 5) break; return s * 100 + limit; }

long counted_pointer(int n)
{
    int a[16] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}, *p, *end = a + n;
    long s = 0;
    for (p = a; p < end; p += 2) s = s * 2 + *p;
    for (const int *q = a + 1; q != end + 1; ++q) s += *q;
    return s * 100 + (p - a);
}

long counted_pointer_down(int n)
{
    int a[16] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}, *p = &a[n];
    long s = 0;
    while (p > a) { s = s * 2 + *--p; if (*p == 9) break; }
    return s * 100 + (p - a);
}

long counted_seen_through_pointer(int n)
{
    int i;
    const int *view = &i;
    long s = 0;
    for (i = 0; i < n; i++) { if (i == 2) continue; s = s * 2 + *view; }
    return s * 100 + i;
}

long counted_loaded_step(int n)
{
    long step[1] = {1}, *p = step;
    int i;
    for (i = 0; i < n; i += (int)*p) *p = i + 1;
    return i;
}

int shared_counter;
long counted_host_global(int n) { long s = 0; for (shared_counter = 0; shared_counter < n; shared_counter++) s += shared_counter; return s * 100 + shared_counter; }

long uncounted_changed_through_pointer(int n) { int i, *p = &i; long s = 0; for (i = 0; i < n; i++) { s += i; *p += 1; } return s; }
long uncounted_changed_in_body(int n) { long s = 0; for (int i = 0; i < n; i++) { if (i == 3) i += 2; s += i; } return s; }
long uncounted_moving_bound(int n) { int i; for (i = 0; i < n; i++) n--; return i; }
long uncounted_doubling(int n) { int i; for (i = 1; i < n; i *= 2) ; return i; }
long uncounted_skipped_step(int n) { int i = 0, skips = 0; while (i < n) { if (skips++ % 2) continue; i++; } return skips; }
long uncounted_do(int n) { int i = 0; long s = 0; do { if (i == 2) continue; s += i; } while (++i < n); return s; }
