/* What both test drivers share. FAULT=N fails the Nth call that can fail, and FAULT_LASTS all later ones too.
 * REPORT names a file for the number of such calls, the function that failed, and the objects left at exit. */
#include <stdio.h>
#include <stdlib.h>

static long calls, objects;
static const char *failed_function = "none";

static int is_faulty(const char *function)
{
    const char *setting = getenv("FAULT");
    long fault = setting ? atol(setting) : 0, call = __atomic_add_fetch(&calls, 1, __ATOMIC_RELAXED);
    if (call == fault)
        failed_function = function;
    return fault && (call == fault || (call > fault && getenv("FAULT_LASTS")));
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
