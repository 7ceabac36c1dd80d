/* The C library, without its headers: they would put names into the user's translation unit. */
#ifndef KERNLIFT_SYSTEM_H
#define KERNLIFT_SYSTEM_H

#include "kernlift.h"

#if !defined(__LP64__) || !(defined(__linux__) || defined(__APPLE__)) || !(defined(__x86_64__) || defined(__aarch64__))
#error "the kernlift runtime needs Linux or macOS on x86-64 or AArch64"
#endif

#ifdef __APPLE__
#define KERNLIFT_LINKED(name) __asm__("_" name)
#define KERNLIFT_LIBC "/usr/lib/libSystem.B.dylib"
#define KERNLIFT_ANY_LIBRARY ((void *)-2L)
#define KERNLIFT_ERRNO "__error"
#define KERNLIFT_BLOCK_SIZE "malloc_size"
enum { KERNLIFT_BIND_NOW = 2 | 4, KERNLIFT_CORES_ONLINE = 58, KERNLIFT_MONOTONIC = 6 };
#else
#define KERNLIFT_LINKED(name) __asm__(name)
#define KERNLIFT_LIBC "libc.so.6"
#define KERNLIFT_ANY_LIBRARY ((void *)0)
#define KERNLIFT_ERRNO "__errno_location"
#define KERNLIFT_BLOCK_SIZE "malloc_usable_size"
enum { KERNLIFT_BIND_NOW = 2, KERNLIFT_CORES_ONLINE = 84, KERNLIFT_MONOTONIC = 1 };
#endif

typedef unsigned long kernlift_size_t;

typedef struct kernlift_mutex {
    long opaque[16];
} kernlift_mutex;

typedef struct kernlift_condition {
    long opaque[16];
} kernlift_condition;

/* The start of `struct stat`, and room for the rest. */
typedef struct kernlift_file_status {
#if defined(__APPLE__)
    int device;
    unsigned short mode, links;
    unsigned long inode;
#elif defined(__x86_64__)
    unsigned long device, inode, links;
    unsigned mode;
#else
    unsigned long device, inode;
    unsigned mode, links;
#endif
    unsigned owner;
    long rest[32];
} kernlift_file_status;

void *kernlift_calloc(kernlift_size_t, kernlift_size_t) KERNLIFT_LINKED("calloc");
void *kernlift_realloc(void *, kernlift_size_t) KERNLIFT_LINKED("realloc");
void kernlift_free(void *) KERNLIFT_LINKED("free");
char *kernlift_getenv(const char *) KERNLIFT_LINKED("getenv");
int kernlift_atexit(void (*)(void)) KERNLIFT_LINKED("atexit");
int *kernlift_errno(void) KERNLIFT_LINKED(KERNLIFT_ERRNO);
void *kernlift_dlopen(const char *, int) KERNLIFT_LINKED("dlopen");
void *kernlift_dlsym(void *, const char *) KERNLIFT_LINKED("dlsym");
int kernlift_at_fork(void (*)(void), void (*)(void), void (*)(void)) KERNLIFT_LINKED("pthread_atfork");
int kernlift_thread_create(unsigned long *, const void *, void *(*)(void *), void *) KERNLIFT_LINKED("pthread_create");
int kernlift_thread_join(unsigned long, void **) KERNLIFT_LINKED("pthread_join");
int kernlift_condition_init(kernlift_condition *, const void *) KERNLIFT_LINKED("pthread_cond_init");
int kernlift_sleep_on(kernlift_condition *, kernlift_mutex *) KERNLIFT_LINKED("pthread_cond_wait");
int kernlift_wake_all(kernlift_condition *) KERNLIFT_LINKED("pthread_cond_broadcast");
int kernlift_yield(void) KERNLIFT_LINKED("sched_yield");
int kernlift_mutex_init(kernlift_mutex *, const void *) KERNLIFT_LINKED("pthread_mutex_init");
int kernlift_mutex_lock(kernlift_mutex *) KERNLIFT_LINKED("pthread_mutex_lock");
int kernlift_mutex_unlock(kernlift_mutex *) KERNLIFT_LINKED("pthread_mutex_unlock");
#ifdef __APPLE__
int kernlift_executable_path(char *, unsigned *) KERNLIFT_LINKED("_NSGetExecutablePath");
#endif

/* A program may well have an `access` or a `remove` of its own, so these come from the C library by name. */
#define KERNLIFT_LIBC_FUNCTIONS(X)                                                                                     \
    X(int, access, (const char *, int))                                                                                \
    X(int, clock_gettime, (int, long *))                                                                               \
    X(void, exit, (int))                                                                                               \
    X(int, fclose, (void *))                                                                                           \
    X(void *, fdopen, (int, const char *))                                                                             \
    X(int, fileno, (void *))                                                                                           \
    X(void *, fopen, (const char *, const char *))                                                                     \
    X(kernlift_size_t, fwrite, (const void *, kernlift_size_t, kernlift_size_t, void *))                               \
    X(int, dladdr, (const void *, void *))                                                                             \
    X(char *, getcwd, (char *, kernlift_size_t))                                                                       \
    X(unsigned, geteuid, (void))                                                                                       \
    X(unsigned, getuid, (void))                                                                                        \
    X(int, madvise, (void *, kernlift_size_t, int))                                                                    \
    X(int, mkdir, (const char *, unsigned))                                                                            \
    X(int, mkstemp, (char *))                                                                                          \
    X(int, msync, (void *, kernlift_size_t, int))                                                                      \
    X(void, qsort, (void *, kernlift_size_t, kernlift_size_t, int (*)(const void *, const void *)))                    \
    X(long, read, (int, void *, kernlift_size_t))                                                                      \
    X(long, readlink, (const char *, char *, kernlift_size_t))                                                         \
    X(int, remove, (const char *))                                                                                     \
    X(int, rename, (const char *, const char *))                                                                       \
    X(int, sigaction, (int, const void *, void *))                                                                     \
    X(char *, strcasestr, (const char *, const char *))                                                                \
    X(long, sysconf, (int))                                                                                            \
    X(int, usleep, (unsigned))                                                                                         \
    X(long, write, (int, const void *, kernlift_size_t))

typedef struct kernlift_libc {
#define KERNLIFT_FUNCTION_MEMBER(result, name, parameters) result(*name) parameters;
    KERNLIFT_LIBC_FUNCTIONS(KERNLIFT_FUNCTION_MEMBER)
    int (*fstat)(int, kernlift_file_status *);
} kernlift_libc;

#if defined(__APPLE__) && defined(__x86_64__)
#define KERNLIFT_FSTAT "fstat$INODE64"
#else
#define KERNLIFT_FSTAT "fstat"
#endif

#endif
