/* late_child fork|share: at SIGUSR1 it starts a child, with a copy of the memory or in the same
 * one. After ready(), each child writes `watched` once. */
#include <sched.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../tracing/check.h"

volatile long watched;
static int gate[2], flags;

static int write_when_told(void *unused)
{
    (void)unused;
    close(gate[1]);
    if (!read(gate[0], &(char){0}, 1))
        watched = 1;
    return 0;
}

static void start_child(int signal)
{
    static char stack[1 << 16] __attribute__((aligned(16)));

    (void)signal;
    if (clone(write_when_told, stack + sizeof stack, flags, NULL) < 0)
        _exit(1);
}

int main(int argc, char **argv)
{
    const struct sigaction action = {.sa_handler = start_child, .sa_flags = SA_RESTART};
    int status;

    flags = SIGCHLD | (strcmp(argv[1], "share") ? 0 : CLONE_VM);
    CHECK(!pipe(gate) && !sigaction(SIGUSR1, &action, NULL));
    ready(argc, argv);
    close(gate[1]);
    CHECK(wait(&status) > 0 && !status);
}
