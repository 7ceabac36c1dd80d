/* Preloaded into a program, appends its call stacks to the file KERNLIFT_SAMPLES as it uses processor time.
 *
 *     m PROCESS FIRST END BASE PATH    code that is loaded from a file
 *     s PROCESS ADDRESS...             one stack, innermost first
 *
 * All numbers are hexadecimal. */
#define _GNU_SOURCE
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { INTERVAL_NS = 2000000, MOST_FRAMES = 64, OWN_FRAMES = 2 };

static char samples_path[PATH_MAX];

/* The file is not kept open, since the program may close descriptors and reuse their numbers. */
static void append(const char *line, int length)
{
    int file = open(samples_path, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (file < 0)
        return;
    while (write(file, line, (size_t)length) < 0 && errno == EINTR)
        continue;
    close(file);
}

static int note_code(struct dl_phdr_info *object, size_t size, void *unused)
{
    char path[PATH_MAX], line[PATH_MAX + 80];
    (void)size, (void)unused;
    if (!realpath(*object->dlpi_name ? object->dlpi_name : "/proc/self/exe", path))
        return 0;
    for (const ElfW(Phdr) *part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum; part++) {
        unsigned long base = object->dlpi_addr, first = base + part->p_vaddr, end = first + part->p_memsz;
        if (part->p_type == PT_LOAD && part->p_flags & PF_X)
            append(line, sprintf(line, "m %x %lx %lx %lx %s\n", (unsigned)getpid(), first, end, base, path));
    }
    return 0;
}

static void sample(int number)
{
    void *frames[MOST_FRAMES];
    char line[17 * MOST_FRAMES + 16];
    int saved_errno = errno, count = backtrace(frames, MOST_FRAMES), length = sprintf(line, "s %x", (unsigned)getpid());
    (void)number;
    /* A return address may belong to the line after the call. */
    for (int i = OWN_FRAMES; i < count; i++)
        length += sprintf(line + length, " %lx", (unsigned long)frames[i] - (i > OWN_FRAMES));
    line[length++] = '\n';
    append(line, length);
    errno = saved_errno;
}

/* Runs at exit too, for libraries that were loaded since the start. */
__attribute__((destructor)) static void note_all_code(void) { dl_iterate_phdr(note_code, NULL); }

/* This timer ends at an exec, and its signal harms no program that lacks the handler. */
static void start_timer(void)
{
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGURG};
    struct itimerspec interval = {{0, INTERVAL_NS}, {0, INTERVAL_NS}};
    timer_t timer;
    note_all_code();
    if (timer_create(CLOCK_PROCESS_CPUTIME_ID, &event, &timer) == 0)
        timer_settime(timer, 0, &interval, NULL);
}

__attribute__((constructor)) static void start(void)
{
    struct sigaction action = {.sa_handler = sample, .sa_flags = SA_RESTART};
    const char *path = getenv("KERNLIFT_SAMPLES");
    void *frame;
    if (!path)
        return;
    snprintf(samples_path, sizeof samples_path, "%s", path);
    /* The first call loads the unwinder, which a signal handler must not do. */
    backtrace(&frame, 1);
    sigaction(SIGURG, &action, NULL);
    pthread_atfork(NULL, NULL, start_timer);
    start_timer();
}
