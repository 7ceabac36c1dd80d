/* A driver's compiler installs signal handlers of its own when it first runs. The program's are put back. */
#include "process.h"

#ifdef __linux__
/* HUP, INT, QUIT, ILL, TRAP, ABRT, BUS, USR1, SEGV, USR2, PIPE, TERM, XCPU and XFSZ. PoCL needs its own for FPE. */
static const unsigned char kernlift_signals[] = {1, 2, 3, 4, 5, 6, 7, 10, 11, 12, 13, 15, 24, 25};

/* Room for a struct sigaction, which starts with the handler. */
typedef struct kernlift_action {
    void *handler;
    long rest[31];
} kernlift_action;

/* Both are used under the device's lock. */
KERNLIFT_SHARED kernlift_action kernlift_actions[sizeof kernlift_signals] = {0};
KERNLIFT_SHARED int kernlift_guarded_calls = 0;

/* The compiler has run by then, if it ever will. */
enum { KERNLIFT_MOST_GUARDED_CALLS = 16 };

KERNLIFT_INTERNAL void kernlift_note_handlers(void)
{
    if (kernlift_guarded_calls < KERNLIFT_MOST_GUARDED_CALLS)
        for (unsigned i = 0; i < sizeof kernlift_signals; i++)
            kernlift_global.libc.sigaction(kernlift_signals[i], 0, &kernlift_actions[i]);
}

/* It searches a large table of symbols, and takes about half a millisecond. */
KERNLIFT_LOCAL int kernlift_is_drivers(const void *handler)
{
    static const char *const names[] = {"llvm", "clang", "pocl", "intelocl", "opencl", "comgr", 0};
    const char *owner[4] = {0}, *const *name = names;
    if (!kernlift_global.libc.dladdr(handler, owner))
        return 0;
    while (*name && !kernlift_global.libc.strcasestr(owner[0], *name))
        name++;
    return *name != 0;
}

KERNLIFT_INTERNAL void kernlift_restore_handlers(void)
{
    if (kernlift_guarded_calls >= KERNLIFT_MOST_GUARDED_CALLS)
        return;
    kernlift_guarded_calls++;
    const void *drivers = 0;
    for (unsigned i = 0; i < sizeof kernlift_signals; i++) {
        kernlift_action now;
        kernlift_global.libc.sigaction(kernlift_signals[i], 0, &now);
        /* Another of the program's threads may have changed a handler meanwhile. */
        if (now.handler == kernlift_actions[i].handler || !now.handler ||
            (now.handler != drivers && !kernlift_is_drivers(now.handler)))
            continue;
        drivers = now.handler;
        kernlift_global.libc.sigaction(kernlift_signals[i], &kernlift_actions[i], 0);
    }
}
#else
KERNLIFT_INTERNAL void kernlift_note_handlers(void) {}
KERNLIFT_INTERNAL void kernlift_restore_handlers(void) {}
#endif
