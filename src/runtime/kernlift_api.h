/* Controls the runtime of a program that kernlift rewrites; format 1. `kernlift api` prints this file.
 * You may use, change and share it without any condition.
 *
 * It needs no library. In a program that is not rewritten, settings have no effect and statistics are zero.
 * A function that returns int gives 1 if it succeeds. No other thread may be in a marked call meanwhile. */
#ifndef KERNLIFT_API_H
#define KERNLIFT_API_H

#define KERNLIFT_API static __inline__ __attribute__((__unused__))

typedef struct kernlift_totals {
    const char *device; /* null until one has started */
    long device_calls, host_calls, launches, bytes_to_device, bytes_from_device;
    double kernel_ms, transfer_ms;
} kernlift_totals;

/* ---- Settings. Each fails while a device is running: from the first offloaded call to kernlift_shut_down. ---- */

/* Makes all calls use this in-order cl_command_queue, its device and its context. Null takes it back. */
KERNLIFT_API int kernlift_use_queue(void *queue);
/* The values of KERNLIFT_PLATFORM and KERNLIFT_DEVICE. Null leaves one to the environment. */
KERNLIFT_API int kernlift_select_device(const char *platform, const char *device);
/* One entry of KERNLIFT_SIZES, such as "group" or "saxpy_kernel.group". It overrides the environment's. */
KERNLIFT_API int kernlift_set_size(const char *name, long value);

/* ---- Statistics ---- */

/* Also counts the calls on the host, and takes times, as KERNLIFT_STATS does. It fails after the first marked call. */
KERNLIFT_API int kernlift_keep_statistics(void);
/* The figures of the marks with this name, or of all for null. It fails if there are none yet. */
KERNLIFT_API int kernlift_statistics(const char *mark, kernlift_totals *totals);

/* Brings back what this thread's regions hold, waits, and releases every object of the driver. A later call starts a
 * device again. It fails while another thread's region holds arrays. */
KERNLIFT_API int kernlift_shut_down(void);

/* ---- The rest is how these functions and the runtime meet. ---- */

enum { KERNLIFT_MOST_WISHES = 64, KERNLIFT_LONGEST_WISH = 128 };

typedef struct kernlift_wishes {
    void *queue;
    char platform[KERNLIFT_LONGEST_WISH], device[KERNLIFT_LONGEST_WISH];
    struct {
        char name[KERNLIFT_LONGEST_WISH];
        long value;
    } sizes[KERNLIFT_MOST_WISHES];
    int keeps_statistics, has_been_called, is_device_running;
    /* Null until the runtime has read its settings. */
    void (*reread)(void);
    int (*add_up)(const char *, kernlift_totals *);
    int (*shut_down)(void);
} kernlift_wishes;

extern kernlift_wishes kernlift_wishes_1;
__attribute__((__weak__)) kernlift_wishes kernlift_wishes_1;

KERNLIFT_API int kernlift_can_wish(const char *text)
{
    return !kernlift_wishes_1.is_device_running && (!text || __builtin_strlen(text) < KERNLIFT_LONGEST_WISH);
}

KERNLIFT_API void kernlift_note_wish(char *room, const char *text)
{
    __builtin_memcpy(room, text ? text : "", text ? __builtin_strlen(text) + 1 : 1);
}

KERNLIFT_API int kernlift_grant_wishes(void)
{
    if (kernlift_wishes_1.reread)
        kernlift_wishes_1.reread();
    return 1;
}

KERNLIFT_API int kernlift_use_queue(void *queue)
{
    if (!kernlift_can_wish(""))
        return 0;
    kernlift_wishes_1.queue = queue;
    return kernlift_grant_wishes();
}

KERNLIFT_API int kernlift_select_device(const char *platform, const char *device)
{
    if (!kernlift_can_wish(platform) || !kernlift_can_wish(device))
        return 0;
    kernlift_note_wish(kernlift_wishes_1.platform, platform);
    kernlift_note_wish(kernlift_wishes_1.device, device);
    return kernlift_grant_wishes();
}

KERNLIFT_API int kernlift_set_size(const char *name, long value)
{
    int at;
    for (at = 0; name && *name && kernlift_can_wish(name) && at < KERNLIFT_MOST_WISHES; at++) {
        char *room = kernlift_wishes_1.sizes[at].name;
        if (*room && __builtin_strcmp(room, name) != 0)
            continue;
        kernlift_note_wish(room, name);
        kernlift_wishes_1.sizes[at].value = value;
        return kernlift_grant_wishes();
    }
    return 0;
}

KERNLIFT_API int kernlift_keep_statistics(void)
{
    kernlift_wishes_1.keeps_statistics |= !kernlift_wishes_1.has_been_called;
    return kernlift_wishes_1.keeps_statistics;
}

KERNLIFT_API int kernlift_statistics(const char *mark, kernlift_totals *totals)
{
    __builtin_memset(totals, 0, sizeof *totals);
    return kernlift_wishes_1.add_up && kernlift_wishes_1.add_up(mark, totals);
}

KERNLIFT_API int kernlift_shut_down(void) { return !kernlift_wishes_1.shut_down || kernlift_wishes_1.shut_down(); }

#endif
