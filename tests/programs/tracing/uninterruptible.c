/* After ready(), one thread enters an uninterruptible wait. In finish() the main thread
 * ends that wait, and then both write their own `mine`. */
#include <linux/sched.h>
#include <pthread.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "check.h"

volatile long watched;
__thread volatile long mine;
static int started[2], ended[2];

/* A tracer is not told of this vfork, so to it the wait looks like one for a dead file server. */
static void *wait_for_child(void *result)
{
    struct clone_args how = {.flags = CLONE_VFORK | CLONE_UNTRACED, .exit_signal = SIGCHLD};
    const int tid = (int)syscall(SYS_gettid);
    char byte;

    if (!syscall(SYS_clone3, &how, sizeof how)) {
        close(ended[1]);
        dprintf(STDOUT_FILENO, "waiting in %d\n", tid);
        _exit(write(started[1], "", 1) != 1 || read(ended[0], &byte, 1));
    }
    mine = 1;
    return result;
}

DISTINCT void finish(void)
{
    watched = 1;
    mine = 2;
    close(ended[1]);
}

int main(int argc, char **argv)
{
    pthread_t thread;

    CHECK(!pipe(started) && !pipe(ended));
    ready(argc, argv);
    CHECK(!pthread_create(&thread, NULL, wait_for_child, NULL));
    CHECK(read(started[0], &(char){0}, 1) == 1);
    if (argc > 1)
        getchar();
    finish();
    return pthread_join(thread, NULL);
}
