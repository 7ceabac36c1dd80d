/* Calls functions on generated inputs. kernlift appends the tables of shapes and subjects.
 *
 * Each pointer gets address space of its own, which is filled as the code reaches it, so any footprint exists.
 * A child first runs the original on each input. One on which that faults, traps or runs on is no valid input. For the
 * others the parent repeats the child's faults, and makes the call that the runtime verifies. */
#define _DEFAULT_SOURCE
#define _DARWIN_C_SOURCE
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum kind { OPAQUE, BOOLEAN, SIGNED, UNSIGNED, REAL, POINTER, ARRAY, RECORD };

/* `part` is the shape of a pointer's target or an array's element, or a record's first entry in `members`. */
struct shape {
    enum kind kind;
    long bytes, part, count;
};

struct member {
    const char *name;
    long offset, shape;
};

struct subject {
    const char *name;
    void (*call)(void);
    long largest[2]; /* size on a device, and in a simulator; 0 if the source fixes all sizes */
    int is_exact, has_claims;
};

extern const struct shape kernlift_shapes[];
extern const struct member kernlift_members[];
extern const struct subject kernlift_subjects[];
extern const unsigned long kernlift_seed;

/* How the integers of arrays are drawn. */
enum data { BELOW_SIZE, ASCENDING, DIGITS, EITHER_SIGN, ANY_BITS, DATA_KINDS, ZERO_OR_ONE, POSITIONS };

enum { ARENAS = 1 << 15, MOST_FAULTS = 1 << 17, MOST_INPUTS = 40, RANDOM_INPUTS = 15 };
static const long ARENA_BYTES = 1L << 28, MOST_BYTES = 1L << 29;

struct input {
    const struct subject *subject;
    long size;
    int has_equal_sizes, has_no_member_sizes, is_valid;
    enum data data;
    long fault_count;
    char *faults[MOST_FAULTS];
};

/* Bytes `first` to `end` around its middle are accessible, and elements `low` to `high` have values. */
static struct arena {
    long shape, first, end, low, high;
} arenas[ARENAS];

static char *space, description[512];
static long arena_count, filled_bytes, page;
static uint64_t random_state;
static struct input *input;
static int is_screening;

/* SplitMix64 */
static uint64_t draw(void)
{
    uint64_t bits = random_state += 0x9E3779B97F4A7C15;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
    return bits ^ bits >> 31;
}

static long below(long end) { return end > 1 ? (long)(draw() % (uint64_t)end) : 0; }
static long floor_to(long value, long step) { return (value - (value < 0 ? step - 1 : 0)) / step * step; }
static char *middle(long arena) { return space + arena * ARENA_BYTES + ARENA_BYTES / 2; }

static void give_up(void)
{
    if (!is_screening)
        fputs("kernlift: the generated inputs need more memory than there is\n", stderr);
    _exit(1);
}

static long draw_size(const struct shape *shape, const char *name)
{
    long most = shape->bytes < 4 ? (1L << (8 * shape->bytes - 1)) - 1 : INT32_MAX, size = input->size;
    if (!input->has_equal_sizes)
        size = below(4) ? 1 + size / 4 + below(size - size / 4) : below(4);
    size = size < most ? size : most;
    size_t used = strlen(description);
    if (!is_screening && used + strlen(name) + 32 < sizeof description)
        snprintf(description + used, sizeof description - used, "%s = %ld, ", name, size);
    return size;
}

static long draw_datum(long index)
{
    switch (input->data) {
    case ASCENDING: return 3 * index + below(3);
    case DIGITS: return 1 + below(9);
    case EITHER_SIGN: return below(2 * input->size + 1) - input->size;
    case ANY_BITS: return (long)draw();
    case ZERO_OR_ONE: return below(2);
    case POSITIONS: return index;
    default: return below(input->size);
    }
}

/* Where sums may be reordered, values of either sign have few bits, so that a sum that cancels is still exact. */
static double draw_real(int is_parameter)
{
    int has_sign = input->data == EITHER_SIGN || input->data == ANY_BITS;
    double sign = has_sign && !is_parameter && below(2) ? -1 : 1;
    if (has_sign && !input->subject->is_exact)
        return sign * (double)(1 + below(12)) / 8;
    return sign * (0.25 + (double)(draw() >> 11) * 0x1p-53);
}

static void store(char *to, long bytes, long value) { memcpy(to, &value, (size_t)bytes); }

/* Integers that have a name, as variables and a first struct's members do, are sizes. The others are data. */
static void fill(char *to, long number, long index, const char *name)
{
    const struct shape *shape = &kernlift_shapes[number];
    switch (shape->kind) {
    case OPAQUE: break;
    case BOOLEAN: *to = (char)below(2); break;
    case SIGNED:
    case UNSIGNED: store(to, shape->bytes, name ? draw_size(shape, name) : draw_datum(index)); break;
    case REAL: {
        double wide = draw_real(name != NULL);
        float narrow = (float)wide;
        memcpy(to, shape->bytes == sizeof wide ? (void *)&wide : (void *)&narrow, (size_t)shape->bytes);
        break;
    }
    case POINTER:
        if (arena_count < ARENAS)
            arenas[arena_count] = (struct arena){.shape = shape->part};
        store(to, shape->bytes, arena_count < ARENAS ? (long)middle(arena_count++) : 1);
        break;
    case ARRAY:
        for (long i = 0; i < shape->count; i++)
            fill(to + i * kernlift_shapes[shape->part].bytes, shape->part, index * shape->count + i, NULL);
        break;
    case RECORD:
        for (const struct member *each = &kernlift_members[shape->part]; each->name; each++)
            fill(to + each->offset, each->shape, index, name ? each->name : NULL);
    }
}

static void protect(char *base, long first, long end, int rights)
{
    if (end > first && mprotect(base + first, (size_t)(end - first), rights))
        give_up();
}

/* Grows the arena of this address to hold it. */
static void reach(char *address)
{
    long number = (address - space) / ARENA_BYTES, at = floor_to(address - middle(number), page);
    struct arena *arena = &arenas[number];
    const struct shape *shape = &kernlift_shapes[arena->shape];
    long bytes = shape->bytes, before = arena->end - arena->first, ahead = floor_to(before / 2, page);
    char *base = middle(number);
    int has_sizes = shape->kind == RECORD && !input->has_no_member_sizes;
    if (at < arena->first)
        arena->first = at;
    if (at >= arena->end)
        arena->end = at + page + (shape->kind == POINTER ? 0 : ahead);
    long low = floor_to(arena->first, bytes) / bytes, high = floor_to(arena->end + bytes - 1, bytes) / bytes;
    long first = floor_to(low * bytes, page), end = floor_to(high * bytes + page - 1, page);
    filled_bytes += arena->end - arena->first - before;
    if (filled_bytes > MOST_BYTES || first < -ARENA_BYTES / 2 || end > ARENA_BYTES / 2)
        give_up();
    protect(base, first, end, PROT_READ | PROT_WRITE);
    for (; arena->high < high; arena->high++)
        fill(base + arena->high * bytes, arena->shape, arena->high, !arena->high && has_sizes ? "" : NULL);
    for (; arena->low > low; arena->low--)
        fill(base + (arena->low - 1) * bytes, arena->shape, arena->low - 1, NULL);
    protect(base, first, arena->first, PROT_NONE);
    protect(base, arena->end, end, PROT_NONE);
}

static void on_fault(int number, siginfo_t *info, void *context)
{
    static char is_busy;
    char *address = info->si_addr;
    (void)context;
    while (__atomic_test_and_set(&is_busy, __ATOMIC_ACQUIRE))
        continue;
    if (address < space || address >= space + arena_count * ARENA_BYTES || input->fault_count == MOST_FAULTS) {
        signal(number, SIG_DFL);
    } else {
        input->faults[input->fault_count++] = address;
        reach(address);
    }
    __atomic_clear(&is_busy, __ATOMIC_RELEASE);
}

static void report(const char *text)
{
    FILE *file = fopen(getenv("KERNLIFT_VERIFY_REPORT"), "a");
    if (!file)
        return;
    fprintf(file, "{\"version\": 1, \"function\": \"%s\", \"is_valid\": %s, \"input\": \"%s\"}\n", input->subject->name,
            input->is_valid ? "true" : "false", text);
    fclose(file);
}

void kernlift_generate(void *to, long shape, const char *name) { fill(to, shape, 0, name); }

/* Comes between the arguments and the call. */
void kernlift_generated(void)
{
    static const char *const data_names[] = {"below the size", "ascending", "from 1 to 9", "of either sign",
                                             "of any bits",    "",          "0 or 1",      "equal to their positions"};
    struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO};
    /* What a mark states to exist may go beyond what the original touches. */
    for (long i = 0, count = arena_count; input->subject->has_claims && i < count; i++)
        if (kernlift_shapes[arenas[i].shape].kind != POINTER)
            reach(middle(i) + (1 << 18));
    for (long i = 0; i < input->fault_count; i++)
        reach(input->faults[i]);
    sigaction(SIGSEGV, &action, NULL);
    sigaction(SIGBUS, &action, NULL);
    if (!is_screening) {
        char text[sizeof description + 64];
        snprintf(text, sizeof text, "%sdata %s", description, data_names[input->data]);
        report(text);
    }
}

static void *map(void *where, size_t bytes, int rights, int flags)
{
    void *memory = mmap(where, bytes, rights, flags | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        give_up();
    return memory;
}

static void call(long number)
{
    if (arena_count)
        map(space, (size_t)(arena_count * ARENA_BYTES), PROT_NONE, MAP_PRIVATE | MAP_FIXED);
    arena_count = filled_bytes = *description = 0;
    random_state = kernlift_seed << 32 ^ (uint64_t)number;
    input->subject->call();
}

static void screen(long number)
{
    input->fault_count = 0;
    pid_t child = fork();
    if (child) {
        waitpid(child, NULL, 0);
        return;
    }
    struct itimerval patience = {.it_value = {input->subject->largest[0] ? 0 : 120, 300000}};
    struct rlimit no_core = {0, 0};
    is_screening = 1;
    setrlimit(RLIMIT_CORE, &no_core);
    setitimer(ITIMER_VIRTUAL, &patience, NULL);
    setenv("KERNLIFT_OFFLOAD", "never", 1);
    unsetenv("KERNLIFT_VERIFY_REPORT");
    close(STDERR_FILENO);
    call(number);
    input->is_valid = 1;
    _exit(0);
}

/* Sizes around the edges of groups and tiles, the largest, and random ones. Returns how many. */
static long list_inputs(struct input *list, const struct subject *subject, long largest)
{
    static const long edges[] = {0, 1, 2, 3, 7, 31, 32, 33, 64, 65, 127, 255, 256, 257, 1023, 1025, 4097};
    long count = 0;
    for (size_t i = 0; largest && i < sizeof edges / sizeof *edges && edges[i] < largest; i++, count++)
        list[count].size = edges[i], list[count].has_equal_sizes = 1;
    for (int i = 0; i < DATA_KINDS; i++, count++)
        list[count].size = largest ? largest : 16, list[count].has_equal_sizes = 1;
    for (int i = 0; largest && i < RANDOM_INPUTS; i++, count++)
        list[count].size = 4 + (largest >> i % 4 * 2);
    for (long i = 0; i < count; i++) {
        list[i].subject = subject;
        list[i].data = subject->has_claims ? POSITIONS : (enum data)(i % DATA_KINDS);
    }
    return count;
}

/* Takes the place of a program's own `main`, if it has one. All children come before the first device call. */
__attribute__((constructor)) static void run(void)
{
    long subjects = 0, count = 0, is_simulated = getenv("KERNLIFT_VERIFY_SIMULATED") != NULL;
    while (kernlift_subjects[subjects].name)
        subjects++;
    page = sysconf(_SC_PAGESIZE);
    space = map(NULL, (size_t)(ARENAS * ARENA_BYTES), PROT_NONE, MAP_PRIVATE);
    size_t room = (size_t)(subjects * MOST_INPUTS + 1);
    struct input *inputs = map(NULL, room * sizeof *inputs, PROT_READ | PROT_WRITE, MAP_SHARED);
    for (long i = 0; i < subjects; i++)
        count += list_inputs(inputs + count, &kernlift_subjects[i], kernlift_subjects[i].largest[is_simulated]);
    for (long i = 0; i < count; i++) {
        input = &inputs[i];
        screen(i);
        /* Small integers are valid as subscripts, kinds and counts. */
        for (int retry = 0; retry < 3 && !input->is_valid && !input->subject->has_claims; retry++) {
            input->data = retry ? ZERO_OR_ONE : DIGITS;
            input->has_no_member_sizes = retry == 2;
            screen(i);
        }
    }
    for (long i = 0; i < count; i++) {
        input = &inputs[i];
        if (input->is_valid)
            call(i);
        else
            report("");
    }
    exit(0);
}

__attribute__((weak)) int main(void) { return 1; }
