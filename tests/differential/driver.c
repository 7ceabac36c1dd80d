/* Calls each function as it is written and as it is rewritten, and compares all memory.
 *
 * The written one is built with clang's sanitizers and without their libraries. Their hooks, below, find the span that
 * it touches in each array. A call is dropped if it has undefined behaviour, runs long, or rounds, since a reordered
 * sum may then round differently. The rewritten function gets only those spans, each against an inaccessible page.
 *
 * Usage: driver MOST_STEPS [SEED_TO_START_AFTER] */
#include "driver.h"

#include <fenv.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

extern const struct function written[], rewritten[];

enum { CALLS = 14, TRIES = 120, ROOM = 1 << 22, PAGE = 1 << 16, SECONDS = 30 };
/* No multiple of 2^32, so that a wrapped subscript reaches no other array. */
#define SPACING ((1L << 36) + (1L << 27))
#define PICK(...) ((long[]){__VA_ARGS__})[next() % (sizeof((long[]){__VA_ARGS__}) / sizeof(long))]

static struct block {
    /* Element 0 for the written function and for the rewritten one. */
    char *base, *fenced_base, *fence;
    /* The elements touched. */
    long first, end;
    int is_written;
    /* The argument points `shift` elements into block `owner`; -1 makes it null. */
    long owner, shift;
} blocks[MOST_ARRAYS];

static const struct array *arrays;
static struct call call;
static long data_seed, least, spread, pitch, index_kind, has_nans, steps_left;
static uint64_t state;
static sigjmp_buf dropped;
static char description[600];

static uint64_t mix(uint64_t bits)
{
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9u;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebu;
    return (bits ^ bits >> 31) >> 1;
}

static uint64_t next(void) { return mix(state += 0x9e3779b97f4a7c15u); }

static char *base_of(const struct block *block, int is_fenced) { return is_fenced ? block->fenced_base : block->base; }

static void fill(int number, long at, int is_fenced)
{
    struct array array = arrays[number];
    char *place = base_of(&blocks[number], is_fenced) + at * array.size;
    long noise = (long)mix((uint64_t)(data_seed + number * 7919 + at * 1000003)), value = least + noise % spread;
    long count = call.n > 0 ? call.n : 1;
    if (array.contents == REALS) {
        double real = has_nans && noise % 53 == 0 ? NAN : (double)value;
        memcpy(place, array.size == 4 ? (void *)&(float){(float)real} : &real, (size_t)array.size);
    } else if (array.contents == RECORDS) {
        *(struct record *)place = (struct record){(float)value, (int)(noise % 9), {1, (short)value, 3}, noise % 256, 0};
    } else if (array.contents == ROWS) {
        const struct block *rows = &blocks[blocks[number - 1].owner < 0 ? number - 1 : blocks[number - 1].owner];
        long row = index_kind == 0 ? at / 2 : index_kind == 1 ? -at : at;
        *(char **)place = base_of(rows, is_fenced) + row * pitch * arrays[number - 1].size;
    } else {
        if (array.contents == INDICES)
            value = (long[]){noise % count, count - 1 - at, noise % 5, 40 + noise % 9000, noise % 21 - 10}[index_kind];
        if (array.contents == OFFSETS)
            value = 2 + 3 * at + noise % 4 + (at > 4 ? 300 : 0);
        if (array.contents == UNSIGNED && array.size > 2)
            value = labs(value);
        memcpy(place, &value, (size_t)array.size);
    }
}

/* Elements get their values when a span first includes them. */
static void touch(const char *address, long size, int is_write)
{
    uintptr_t number = ((uintptr_t)address - (uintptr_t)blocks[0].base + SPACING / 2) / SPACING;
    if (number >= MOST_ARRAYS)
        return;
    struct block *block = &blocks[number];
    long offset = address - block->base, unit = arrays[number].size;
    if (labs(offset) > ROOM / 2 - PAGE || unit == 0)
        siglongjmp(dropped, 1);
    long first = (offset + ROOM) / unit - ROOM / unit, end = (offset + size - 1 + ROOM) / unit - ROOM / unit + 1;
    if (block->first == block->end)
        block->first = block->end = first;
    for (; block->first > first; steps_left--)
        fill((int)number, --block->first, 0);
    for (; block->end < end; steps_left--)
        fill((int)number, block->end++, 0);
    block->is_written |= is_write;
}

#define HOOKS(size)                                                                                                    \
    void __tsan_read##size(void *address) { touch(address, size, 0); }                                                 \
    void __tsan_write##size(void *address) { touch(address, size, 1); }                                                \
    void __tsan_unaligned_read##size(void *address) { touch(address, size, 0); }                                       \
    void __tsan_unaligned_write##size(void *address) { touch(address, size, 1); }
HOOKS(1) HOOKS(2) HOOKS(4) HOOKS(8) HOOKS(16)
void __tsan_init(void) {}
void __tsan_func_entry(void *caller) { (void)caller; }
void __tsan_func_exit(void) {}

void *__tsan_memset(void *to, int byte, size_t size)
{
    touch(to, (long)size, 1);
    return memset(to, byte, size);
}

void *__tsan_memcpy(void *to, const void *from, size_t size)
{
    touch(from, (long)size, 0);
    touch(to, (long)size, 1);
    return memmove(to, from, size);
}

void __sanitizer_cov_trace_pc(void)
{
    if (--steps_left < 0)
        siglongjmp(dropped, 1);
}

void note(const void *memory) { (void)memory; }

static void drop(int signal) { siglongjmp(dropped, signal); }

static void stop(int signal)
{
    printf("%s: %s\n", description, signal == SIGALRM || signal == SIGPROF ? "HANG" : "FAULT");
    _exit(3);
}

/* Drivers install handlers of their own, so this runs before each call. */
static void on_signals(void (*handler)(int))
{
    static const int signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGTRAP, SIGFPE, SIGABRT, SIGALRM, SIGPROF};
    for (size_t at = 0; at < sizeof signals / sizeof *signals; at++)
        sigaction(signals[at], &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
}

/* The limit is on processor time, so that a busy machine causes no failure. A deadlock uses none. */
static void limit_time(int seconds)
{
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = seconds}, NULL);
    alarm(20 * (unsigned)seconds);
}

static void choose(long seed, int number)
{
    /* Variants of a function differ in the seed's upper half. */
    state = (uint64_t)((seed & 0xFFFFFFFF) * TRIES + number) * 1000003u;
    long n = PICK(0, 1, 2, 7, 7, 20, 33, 33, 100, 255, 256, 257, 1031, 3001, -3);
    long m = PICK(0, 1, 3, 5, 17, 17, 64, 300, n);
    call = (struct call){.n = n, .m = m, .s = PICK(1, 2, m, m, m + 3, n, 0, -1, -m, m - 1), .x = PICK(0, 1, 2, 3)};
    call.t = PICK(0, 1, 1, -1, 2, 5, n, n / 2, -n);
    data_seed = (long)(next() >> 8), least = PICK(0, 0, -4), spread = PICK(2, 8, 8, 16, 200);
    pitch = PICK(400, 3100, m, m, 2), index_kind = PICK(0, 1, 2, 3, 4), has_nans = next() % 8 == 0;
    int at = sprintf(description, "f%ld call %d n=%ld m=%ld s=%ld t=%ld", seed, number, n, m, call.s, call.t);
    at += sprintf(description + at, " x=%ld nans=%ld indices=%ld pitch=%ld", call.x, has_nans, index_kind, pitch);
    for (int own = 0; arrays[own].contents != END; own++) {
        struct block *block = &blocks[own];
        long other = (long)(next() % (uint64_t)(own + 1));
        int is_alike = !memcmp(&arrays[own], &arrays[other], sizeof *arrays) && blocks[other].owner == other;
        block->first = block->end = block->shift = block->is_written = 0;
        block->owner = next() % (n > 0 ? 16 : 2) == 0 ? -1 : is_alike && next() % 2 ? other : own;
        if (block->owner >= 0 && block->owner != own)
            block->shift = PICK(0, 0, 0, 1, -1, 3, n, -n, m);
        if (block->owner != own)
            at += sprintf(description + at, " [%d]=[%ld]%+ld", own, block->owner, block->shift);
    }
}

static struct call with_arrays(int is_fenced)
{
    struct call made = call;
    for (int at = 0; arrays[at].contents != END; at++) {
        long owner = blocks[at].owner;
        if (owner >= 0)
            made.arrays[at] = base_of(&blocks[owner], is_fenced) + blocks[at].shift * arrays[at].size;
    }
    return made;
}

static int run_written(const struct function *function, struct call *made)
{
    on_signals(drop);
    if (sigsetjmp(dropped, 1))
        return 0;
    feclearexcept(FE_ALL_EXCEPT);
    function->run(made);
    return !fetestexcept(FE_INEXACT);
}

static void protect(void *start, long size, int access)
{
    if (mprotect(start, (size_t)size, access) != 0)
        abort();
}

static void fence_in(int number)
{
    struct block *block = &blocks[number];
    long size = arrays[number].size, bytes = (block->end - block->first) * size;
    long pages = (bytes + PAGE - 1) / PAGE * PAGE;
    protect(block->fence, ROOM, PROT_NONE);
    protect(block->fence, pages, PROT_READ | PROT_WRITE);
    memset(block->fence, 0x5a, (size_t)pages);
    block->fenced_base = block->fence + (next() % 2 ? pages - bytes : 0) - block->first * size;
    for (long at = block->first; at < block->end; at++)
        fill(number, at, 1);
    if (!block->is_written)
        protect(block->fence, pages, PROT_READ);
}

/* C leaves open the sign of a NaN, and that of `fmax(0.0, -0.0)`. */
static int agree(long double a, long double b) { return a == b || (a != a && b != b); }

static long double number_at(struct array array, const char *place)
{
    long bits = 0;
    memcpy(&bits, place, array.size < 8 ? (size_t)array.size : 8);
    if (array.contents == REALS || array.contents == RECORDS)
        return array.size == 8 ? *(const double *)place : *(const float *)place;
    return bits;
}

static int differs(int number)
{
    const struct block *block = &blocks[number];
    long size = arrays[number].size, bytes = (block->end - block->first) * size;
    for (long at = block->first; at < block->end && block->is_written; at++) {
        const char *wanted = block->base + at * size, *got = block->fenced_base + at * size;
        long double a = number_at(arrays[number], wanted), b = number_at(arrays[number], got);
        if (!agree(a, b) || (size > 8 && memcmp(wanted + 4, got + 4, (size_t)size - 4)))
            return printf("%s: WRONG array %d [%ld] is %.20Lg for %.20Lg\n", description, number, at, b, a);
    }
    const char *start = block->fenced_base + block->first * size;
    for (const char *at = block->fence; block->is_written && at < block->fence + (bytes + PAGE - 1) / PAGE * PAGE; at++)
        if ((at < start || at >= start + bytes) && *at != 0x5a)
            return printf("%s: WRONG byte %td of array %d\n", description, at - block->fenced_base, number);
    return 0;
}

static int run_rewritten(const struct function *function, const struct call *wanted)
{
    for (int at = 0; arrays[at].contents != END; at++)
        fence_in(at);
    struct call got = with_arrays(1);
    on_signals(stop);
    limit_time(SECONDS);
    function->run(&got);
    limit_time(0);
    for (int at = 0; at < wanted->kept_count; at++)
        if (!agree(wanted->kept[at], got.kept[at]))
            return !printf("%s: WRONG result %d is %.20Lg for %.20Lg\n", description, at, got.kept[at],
                           wanted->kept[at]);
    for (int at = 0; arrays[at].contents != END; at++)
        if (differs(at))
            return 0;
    return 1;
}

int main(int count, char **arguments)
{
    static char signal_stack[1 << 18];
    stack_t stack = {.ss_sp = signal_stack, .ss_size = sizeof signal_stack};
    char *space = mmap(NULL, MOST_ARRAYS * SPACING, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (count < 2 || space == MAP_FAILED || sigaltstack(&stack, NULL))
        return 2;
    for (int at = 0; at < MOST_ARRAYS; at++) {
        blocks[at].base = space + at * SPACING + SPACING / 2;
        blocks[at].fence = blocks[at].base + SPACING / 4;
        protect(blocks[at].base - ROOM, 2 * ROOM, PROT_READ | PROT_WRITE);
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    int status = 0;
    for (int at = 0; written[at].run; at++) {
        if (count > 2 && written[at].seed <= atol(arguments[2]))
            continue;
        arrays = written[at].arrays;
        for (int number = 0, calls = 0, empty = 0; number < TRIES && calls < CALLS; number++) {
            choose(written[at].seed, number);
            struct call wanted = with_arrays(0);
            steps_left = atol(arguments[1]);
            /* Empty loops are seldom dropped, and would crowd out the others. */
            if (!run_written(&written[at], &wanted) || (call.n <= 2 && ++empty > 4))
                continue;
            calls++;
            if (!run_rewritten(&rewritten[at], &wanted)) {
                status = 1;
                break;
            }
        }
    }
    return status;
}
