/* What both test drivers share. FAULT=N fails the Nth call that can fail, and FAULT_LASTS all later ones too.
 * FAULT_IN=NAME fails all calls of that function.
 * REPORT names a file for the number of such calls, the function that failed, and the objects left at exit.
 * A call counts only if none before it had the same callers, unless KERNLIFT_TEST_EVERY_CALL is set. */
#include <execinfo.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static long calls, objects;
static const char *failed_function = "none";

static int is_on_a_new_path(void)
{
    enum { depth = 7, slots = 1 << 16 };
    static char is_seen[slots];
    void *callers[depth];
    unsigned long hash = 0;
    /* An address's place in its page is the same in every run. */
    for (int i = backtrace(callers, depth); i--;)
        hash = hash * 1000003 + ((unsigned long)callers[i] & 4095);
    return !__atomic_exchange_n(&is_seen[hash % (slots - 15)], 1, __ATOMIC_RELAXED);
}

static int is_faulty(const char *function)
{
    const char *setting = getenv("FAULT");
    long fault = setting ? atol(setting) : 0;
    if (getenv("FAULT_IN") && strcmp(getenv("FAULT_IN"), function) == 0)
        return __atomic_store_n(&failed_function, function, __ATOMIC_RELAXED), 1;
    if ((getenv("KERNLIFT_TEST_EVERY_CALL") || is_on_a_new_path()) &&
        __atomic_add_fetch(&calls, 1, __ATOMIC_RELAXED) == fault)
        return failed_function = function, 1;
    return getenv("FAULT_LASTS") && fault && __atomic_load_n(&calls, __ATOMIC_RELAXED) >= fault;
}

static void count_objects(long change) { __atomic_add_fetch(&objects, change, __ATOMIC_RELAXED); }

static void require(int holds, const char *rule)
{
    if (!holds) {
        fprintf(stderr, "the driver's rules are broken: %s\n", rule);
        abort();
    }
}

__attribute__((destructor)) static void report(void)
{
    FILE *file = getenv("REPORT") ? fopen(getenv("REPORT"), "w") : NULL;
    if (file) {
        fprintf(file, "%ld %s %ld", calls, failed_function, objects);
        fclose(file);
    }
}
