/* Start-up, settings and messages. */
#include "process.h"

KERNLIFT_SHARED kernlift_process kernlift_global = {0};
KERNLIFT_SHARED int kernlift_first_step = KERNLIFT_STEP_REHEARSE;

enum { KERNLIFT_UNREAD, KERNLIFT_READING, KERNLIFT_READY };

KERNLIFT_INTERNAL const char *kernlift_setting(const char *name)
{
    const char *value = kernlift_wished_setting(name);
    if (!value && !kernlift_global.is_privileged)
        value = kernlift_getenv(name);
    return value && *value ? value : 0;
}

KERNLIFT_INTERNAL int kernlift_find_functions(void *library, const char *names, void *table)
{
    for (char *slot = table; *names; names += kernlift_length(names) + 1, slot += sizeof(void *)) {
        void *function = kernlift_dlsym(library, names);
        if (!function)
            return 0;
        __builtin_memcpy(slot, &function, sizeof function);
    }
    return 1;
}

KERNLIFT_INTERNAL double kernlift_now_ms(void)
{
    long now[2] = {0, 0};
    kernlift_global.libc.clock_gettime(KERNLIFT_MONOTONIC, now);
    return (double)now[0] * 1e3 + (double)now[1] * 1e-6;
}

KERNLIFT_INTERNAL void kernlift_say(const char *format, ...)
{
    kernlift_text line = {0};
    __builtin_va_list values;
    kernlift_print(&line, "kernlift: ");
    __builtin_va_start(values, format);
    kernlift_print_list(&line, format, values);
    __builtin_va_end(values);
    kernlift_print(&line, "\n");
    kernlift_global.libc.write(2, line.at, (kernlift_size_t)line.count);
    kernlift_free(line.at);
}

/* From here on every call runs the original at once. */
KERNLIFT_LOCAL void kernlift_end_offloading(void)
{
    KERNLIFT_SET(kernlift_global.has_ended, 1);
    KERNLIFT_SET(kernlift_first_step, KERNLIFT_STEP_HOST);
}

/* The user's exit handlers may call marked code. */
KERNLIFT_INTERNAL void kernlift_stop(void)
{
    kernlift_end_offloading();
    kernlift_global.libc.exit(1);
}

/* Drivers do not survive a fork, and the parent writes the statistics. */
KERNLIFT_LOCAL void kernlift_after_fork(void)
{
    kernlift_end_offloading();
    kernlift_global.stats_file = 0;
}

/* A guess that costs far less than loading the driver. */
KERNLIFT_LOCAL int kernlift_has_gpu_node(void)
{
#ifdef __APPLE__
    return 1;
#else
    const char *node = "/dev/nvidiactl\0/dev/kfd\0/dev/dri/renderD128\0/dev/dri/renderD129\0/dev/dxg\0/dev/mali0\0";
    for (; *node; node += kernlift_length(node) + 1)
        if (kernlift_global.libc.access(node, 0) == 0)
            return 1;
    return 0;
#endif
}

/* Intel's processors with AVX-512 are nearly all Xeons, whose cores are slower and far from their shared cache. */
KERNLIFT_LOCAL int kernlift_has_server_cores(void)
{
#ifdef __x86_64__
    enum { intel = 0x756e6547, features_leaf = 7, avx512_bit = 16 };
    unsigned a, b, c, d;
    __asm__("cpuid" : "=a"(a), "=b"(b), "=c"(c), "=d"(d) : "a"(0), "c"(0));
    if (b != intel || a < features_leaf)
        return 0;
    __asm__("cpuid" : "=a"(a), "=b"(b), "=c"(c), "=d"(d) : "a"(features_leaf), "c"(0));
    return b >> avx512_bit & 1;
#else
    return 0;
#endif
}

KERNLIFT_LOCAL int kernlift_read_mode(void)
{
    const char *mode = kernlift_setting("KERNLIFT_OFFLOAD");
#ifdef KERNLIFT_VERIFY
    if (!mode)
        return KERNLIFT_MODE_ALWAYS;
#endif
    if (!mode || kernlift_same(mode, "auto"))
        return KERNLIFT_MODE_AUTO;
    if (kernlift_same(mode, "always"))
        return KERNLIFT_MODE_ALWAYS;
    if (kernlift_same(mode, "never"))
        return KERNLIFT_MODE_NEVER;
    kernlift_say("KERNLIFT_OFFLOAD=%s is not auto, always or never; using auto", mode);
    return KERNLIFT_MODE_AUTO;
}

KERNLIFT_INTERNAL void kernlift_assume_sizes(kernlift_process *process)
{
    const char *choice = kernlift_setting("KERNLIFT_DEVICE");
    kernlift_default_sizes(&process->assumed_sizes, choice ? kernlift_same(choice, "cpu") : !process->has_gpu_node);
    kernlift_override_sizes(&process->assumed_sizes, 0, 0);
    process->sizes = &process->assumed_sizes;
}

KERNLIFT_LOCAL void kernlift_read_settings(kernlift_process *process)
{
    process->is_privileged = process->libc.getuid() != process->libc.geteuid();
    process->cores = kernlift_max(1, process->libc.sysconf(KERNLIFT_CORES_ONLINE));
    kernlift_find_rank(process);
    const char *threads = kernlift_setting("OMP_NUM_THREADS");
    kernlift_int asked = threads ? kernlift_parse_count(&threads) : 0;
    process->host_threads = asked > 0 ? kernlift_min(asked, process->cores) : process->cores;
    process->mode = kernlift_read_mode();
    const char *log = kernlift_setting("KERNLIFT_LOG"), *stats = kernlift_setting("KERNLIFT_STATS");
    process->logs = log && !kernlift_same(log, "0");
    if (!stats && kernlift_wishes_1.keeps_statistics)
        stats = "/dev/null";
    if (stats) {
        /* The program may change its working directory before it exits. */
        kernlift_text path = {0};
        char folder[4096];
        if (*stats != '/' && process->libc.getcwd(folder, sizeof folder))
            kernlift_print(&path, "%s/", folder);
        kernlift_print_own_file(&path, stats);
        process->stats_file = path.at;
        kernlift_atexit(kernlift_write_stats);
    }
    process->has_gpu_node = kernlift_has_gpu_node();
    process->has_server_cores = process->mode == KERNLIFT_MODE_AUTO && kernlift_has_server_cores();
    kernlift_take_wishes();
    kernlift_assume_sizes(process);
#ifndef KERNLIFT_VERIFY
    if (process->logs || stats || process->mode == KERNLIFT_MODE_ALWAYS)
        return;
    if (process->mode == KERNLIFT_MODE_NEVER)
        kernlift_end_offloading();
    else
        KERNLIFT_SET(kernlift_first_step, KERNLIFT_STEP_GLANCE);
#endif
}

KERNLIFT_INTERNAL int kernlift_allow_glances(void)
{
    int step = KERNLIFT_STEP_REHEARSE;
    __atomic_store_n(&kernlift_wishes_1.has_been_called, 1, __ATOMIC_RELAXED);
    if (kernlift_verifying() || KERNLIFT_GET(kernlift_global.readiness) != KERNLIFT_UNREAD)
        return 0;
    const char *mode = kernlift_getenv("KERNLIFT_OFFLOAD");
    return (!mode || kernlift_same(mode, "auto")) && !kernlift_getenv("KERNLIFT_LOG") &&
           !kernlift_getenv("KERNLIFT_STATS") && !kernlift_wishes_1.keeps_statistics &&
           __atomic_compare_exchange_n(&kernlift_first_step, &step, KERNLIFT_STEP_GLANCE, 0, __ATOMIC_RELAXED,
                                       __ATOMIC_RELAXED);
}

/* Reading the settings would show in a process of a few milliseconds, which no device could speed up. */
KERNLIFT_ENTRY int kernlift_run_is_too_early(double work)
{
    enum { early_work = 50000000 };
    static kernlift_int done;
    return work > 0 && work < early_work && KERNLIFT_GET(kernlift_global.readiness) == KERNLIFT_UNREAD &&
           __atomic_add_fetch(&done, (kernlift_int)work, __ATOMIC_RELAXED) < early_work;
}

KERNLIFT_INTERNAL int kernlift_start_process(void)
{
#define KERNLIFT_LIBC_NAME(result, name, parameters) #name "\0"
    kernlift_process *process = &kernlift_global;
    int unread = KERNLIFT_UNREAD;
    if (KERNLIFT_GET(process->readiness) == KERNLIFT_UNREAD &&
        __atomic_compare_exchange_n(&process->readiness, &unread, KERNLIFT_READING, 0, __ATOMIC_ACQ_REL,
                                    __ATOMIC_ACQUIRE)) {
        const char *names = KERNLIFT_LIBC_FUNCTIONS(KERNLIFT_LIBC_NAME) KERNLIFT_FSTAT "\0";
        void *libc =
            kernlift_at_fork(0, 0, kernlift_after_fork) ? 0 : kernlift_dlopen(KERNLIFT_LIBC, KERNLIFT_BIND_NOW);
        if (libc && kernlift_find_functions(libc, names, &process->libc) &&
            kernlift_mutex_init(&process->device_lock, 0) == 0)
            kernlift_read_settings(process);
        else
            kernlift_end_offloading();
        KERNLIFT_SET(process->readiness, KERNLIFT_READY);
    }
    while (KERNLIFT_GET(process->readiness) != KERNLIFT_READY && !KERNLIFT_GET(process->has_ended))
        kernlift_yield();
    return !KERNLIFT_GET(process->has_ended);
}

KERNLIFT_INTERNAL int kernlift_is_readable(kernlift_range range)
{
    enum { page_size = 30, populate_read = 22 };
    kernlift_int first = range.first & -kernlift_global.libc.sysconf(page_size);
#ifdef __linux__
    return !kernlift_global.libc.madvise((void *)first, (kernlift_size_t)(range.end - first), populate_read);
#else
    return (void)first, 0;
#endif
}
