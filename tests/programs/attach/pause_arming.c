/* A library to preload into the daemon. Before its PAUSE_AT_COUNT'th ioctl with the request
 * PAUSE_AT, it sends SIGUSR1 to process PAUSE_FOR, and waits until that has a child. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static long setting(const char *name)
{
    return strtol(getenv(name) ?: "", NULL, 0);
}

/* Polls, because /proc sends no event. */
static void await_child(long pid)
{
    char name[64];

    snprintf(name, sizeof name, "/proc/%ld/task/%ld/children", pid, pid);
    for (int first = EOF; first == EOF; usleep(1000)) {
        FILE *children = fopen(name, "r");

        if (!children)
            abort();
        first = fgetc(children);
        fclose(children);
    }
}

int ioctl(int fd, unsigned long request, void *argument);

int ioctl(int fd, unsigned long request, void *argument)
{
    static long count;

    if (request == (unsigned long)setting("PAUSE_AT") && ++count == setting("PAUSE_AT_COUNT")) {
        kill((pid_t)setting("PAUSE_FOR"), SIGUSR1);
        await_child(setting("PAUSE_FOR"));
    }
    return (int)syscall(SYS_ioctl, fd, request, argument);
}
