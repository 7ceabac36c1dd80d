/* Random calls of several nests, loads and stores over one stretch of memory, against a model on the host. */
#include "scenarios.h"

enum { CELLS = 150000, HALF = CELLS / 2, MOST_STEPS = 90 };

typedef struct step {
    enum { PAINT, PAINT_SOME, LOAD, STORE } kind;
    long count[3], stride[3], target, source, reads;
    int salt, use;
    unsigned seen;
} step;

static unsigned memory[CELLS], model[CELLS];
static char is_written[CELLS];
static unsigned long seed;

static long pick(long limit)
{
    seed = seed * 6364136223846793005 + 1442695040888963407;
    return (long)(seed >> 33) % limit;
}

/* The source lies in the half that the target does not. Steps of one call keep within `scale` cells. */
static step invent(long scale, int may_steer)
{
    step s = {.kind = pick(8) < 5 ? pick(4) == 0 : LOAD + pick(2), .salt = (int)pick(1000)};
    long half = pick(2), low = 0, high = 0;
    for (int d = 0; d < 3; d++) {
        s.count[d] = pick(3) ? 1 + pick(6) : 1;
        s.stride[d] = (d == 0 && pick(2) ? 1 + !pick(3) : pick(2) ? scale / 64 : pick(scale / 16)) * (pick(4) ? 1 : -1);
        *(s.stride[d] < 0 ? &low : &high) += s.stride[d] * (s.count[d] - 1);
    }
    s.target = half * HALF - low + pick(pick(2) ? scale - (high - low) : 3);
    s.reads = pick(3) ? pick(scale / 2) : 0;
    s.source = (1 - half) * HALF + pick(scale / 2);
    s.use = may_steer && pick(4) == 0 ? KERNLIFT_STEERS : KERNLIFT_RESULT;
    return s;
}

static step latest;

/* Boxes merge only if they have one shape and touch, which chance alone hardly brings about. */
static step invent_or_shift(long scale, int may_steer)
{
    long along = pick(4), distance = along < 3 ? latest.stride[along] * (1 + pick(latest.count[along] + 1)) : 1;
    long low = latest.target + distance, high = low;
    for (int d = 0; d < 3; d++)
        *(latest.stride[d] < 0 ? &low : &high) += latest.stride[d] * (latest.count[d] - 1);
    if (!latest.count[0] || pick(2) || low < 0 || low / HALF != latest.target / HALF || high / HALF != low / HALF)
        return latest = invent(scale, may_steer);
    latest.target += distance;
    latest.salt++;
    return latest;
}

static void paint_model(const step *s)
{
    for (long i = 0; i < s->count[0] * s->count[1] * s->count[2]; i++) {
        long at = i % s->count[0] * s->stride[0] + i / s->count[0] % s->count[1] * s->stride[1] +
                  i / s->count[0] / s->count[1] * s->stride[2];
        unsigned value = (unsigned)at * 2654435761u + (unsigned)s->salt;
        value += s->reads ? model[s->source + labs(at) % s->reads] : 0;
        if (s->kind == PAINT || value % 3 == 0)
            model[s->target + at] = value, is_written[s->target + at] = 1;
    }
}

static int offload_paint(kernlift_call *call, const step *s)
{
    int sparse = s->kind == PAINT_SOME;
    kernlift_array *source = kernlift_array_at(call, "source", memory + s->source, 4, "u32");
    kernlift_array *target = kernlift_array_at(call, "target", memory + s->target, 4, "u32");
    kernlift_touch(source, KERNLIFT_READ, 0, AXES({s->reads, 1}));
    kernlift_touch(target, sparse ? KERNLIFT_MAY_WRITE : KERNLIFT_WRITE, 0,
                   AXES({s->count[2], s->stride[2]}, {s->count[0], s->stride[0]}, {s->count[1], s->stride[1]}));
    if (!kernlift_bind(call, 1) ||
        !kernlift_map(call, "paint", 3, s->count, COUNTS(2, 2, 2),
                      ARGS(VALUE(s->count[0]), VALUE(s->count[1]), VALUE(s->count[2]), VALUE(s->stride[0]),
                           VALUE(s->stride[1]), VALUE(s->stride[2]), VALUE(s->reads), VALUE(s->salt), VALUE(sparse),
                           kernlift_buffer(source), kernlift_buffer(target))))
        return 0;
    kernlift_release(call);
    return 1;
}

static int offload_steps(kernlift_call *call, const step *steps, long count)
{
    kernlift_run *run = call->state;
    for (const step *s = steps; s < steps + count; s++) {
        unsigned value = (unsigned)s->salt;
        if (s->kind == STORE  ? !kernlift_store(call, "cell", memory + s->target, &value, "u32")
            : s->kind == LOAD ? !kernlift_load(call, &value, memory + s->target, 4, s->use)
                              : !offload_paint(call, s))
            return 0;
        CHECK(s->kind != LOAD || value == s->seen || (!run->is_real && value == 0));
    }
    return 1;
}

/* Another thread changes each cell that the call does not write, and its changes must survive. */
static void offload_beside_thread(kernlift_call *call, const step *steps, long count)
{
    kernlift_run *run = call->state;
    if (offload_steps(call, steps, count) && run->is_real && kernlift_finish(&run->task))
        for (long i = 0; i < CELLS; i++)
            if (!is_written[i])
                memory[i]++, model[i]++;
}

/* Invents a call, and applies it to the model. */
static void invent_call(step *steps, long count, long scale)
{
    int may_steer = (int)pick(2);
    for (long i = 0; i < count; i++) {
        step *s = &steps[i];
        *s = invent_or_shift(scale, may_steer);
        s->kind = i == count - 1 ? PAINT : s->kind;
        s->seen = model[s->target];
        if (s->kind == STORE)
            model[s->target] = (unsigned)s->salt, is_written[s->target] = 1;
        else if (s->kind != LOAD)
            paint_model(s);
    }
}

static long start_round(long round)
{
    seed = (unsigned long)round;
    pick(1);
    latest = (step){0};
    memset(is_written, 0, sizeof is_written);
    return pick(2) ? 128 + pick(300) : HALF;
}

static long rounds(long usual) { return getenv("CALLS") ? atol(getenv("CALLS")) : usual; }

void random_calls(void)
{
    for (long round = 0; round < rounds(300); round++) {
        step steps[MOST_STEPS];
        long scale = start_round(round), count = 1 + pick(pick(3) ? 8 : MOST_STEPS);
        invent_call(steps, count, scale);
        ON_DEVICE(offload_beside_thread(call, steps, count));
        CHECK(memcmp(memory, model, sizeof memory) == 0);
    }
}

/* It fails a check after all its writes, and only in the real attempt. */
static void offload_in_vain(kernlift_call *call, const step *steps, long count)
{
    unsigned value;
    if (offload_steps(call, steps, count) &&
        kernlift_fetch(call, &value, kernlift_scratch_of(call, 4, 1), 0, 4, KERNLIFT_CHECK))
        kernlift_require(call, !((kernlift_run *)call->state)->is_real, "a late check fails");
}

/* A `memset` or a `memmove` of any bytes, which the runtime may do in the program's place. */
static void write_block(long first, long count, long scale)
{
    long skipped = pick(4) ? 0 : pick(4), bytes = 4 * count - skipped - (pick(4) ? 0 : 1), byte = pick(256);
    long to = 4 * first + skipped, from = 4 * (pick(2) * HALF + pick(scale - count + 1));
    if (pick(2)) {
        memset((char *)model + to, (int)byte, (size_t)bytes);
        if (!kernlift_memset((char *)memory + to, (int)byte, bytes))
            memset((char *)memory + to, (int)byte, (size_t)bytes);
        return;
    }
    memmove((char *)model + to, (char *)model + from, (size_t)bytes);
    if (!kernlift_memcpy((char *)memory + to, (char *)memory + from, bytes))
        memmove((char *)memory + to, (char *)memory + from, (size_t)bytes);
}

static void touch_on_host(long scale)
{
    long count = 1 + pick(pick(3) ? 2 : scale), first = pick(2) * HALF + pick(scale - count + 1);
    int is_write = (int)pick(2);
    if (pick(2) && latest.target + count <= CELLS)
        first = latest.target;
    if (!pick(4)) {
        write_block(first, count, scale);
        return;
    }
    if (!pick(5)) {
        model[first] = memory[first] = (unsigned)pick(1000);
        kernlift_host_wrote(memory + first, 4);
        return;
    }
    if (pick(20))
        (is_write ? kernlift_host_writes : kernlift_host_reads)(memory + first, 4 * count);
    else
        (is_write ? kernlift_host_writes_object : kernlift_host_reads_object)(memory + pick(CELLS));
    CHECK(memcmp(memory + first, model + first, 4 * (size_t)count) == 0);
    for (long i = first; is_write && i < first + count; i++)
        model[i] = memory[i] += 7;
}

void random_regions(void)
{
    static unsigned earlier[CELLS];
    for (long round = 0; round < rounds(200); round++) {
        long scale = start_round(round);
        kernlift_enter("random.c");
        for (long left = 1 + pick(40); left--;) {
            step steps[MOST_STEPS];
            long count = 1 + pick(pick(8) ? 4 : MOST_STEPS);
            memcpy(earlier, model, sizeof model);
            invent_call(steps, count, scale);
            if (pick(10)) {
                ON_DEVICE(offload_steps(call, steps, count));
            } else {
                ON_HOST(offload_in_vain(call, steps, count));
                CHECK(memcmp(memory, earlier, sizeof memory) == 0);
                memcpy(memory, model, sizeof model);
            }
            for (long touches = pick(pick(10) ? 3 : 30); touches--;)
                touch_on_host(scale);
        }
        kernlift_leave();
        CHECK(memcmp(memory, model, sizeof memory) == 0);
    }
}
