/* Preloaded, it makes the STEP-th sync or rename fail as on a full disk, or with FAULT=kill end the process. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static int fails(void)
{
    static int step;
    if (step++ != atoi(getenv("STEP")))
        return 0;
    if (strcmp(getenv("FAULT"), "kill") == 0)
        raise(SIGKILL);
    errno = ENOSPC;
    return 1;
}

int fsync(int file) { return fails() ? -1 : (int)syscall(SYS_fsync, file); }

int rename(const char *from, const char *to)
{
    return fails() ? -1 : (int)syscall(SYS_renameat2, AT_FDCWD, from, AT_FDCWD, to, 0);
}
