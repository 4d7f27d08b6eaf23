/* One thread is in an uninterruptible wait for a vfork child, which exits when main does. */
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <unistd.h>

#include "../cases/case.h"

volatile long watched;
static int started[2], ended[2];

static int linger(void *byte)
{
    close(ended[1]);
    return write(started[1], byte, 1) != 1 || read(ended[0], byte, 1);
}

static void *spawn(void *result)
{
    static char stack[1 << 16] __attribute__((aligned(16))), byte;

    clone(linger, stack + sizeof stack, CLONE_VFORK | SIGCHLD, &byte);
    return result;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    char byte;

    if (pipe(started) || pipe(ended) || pthread_create(&thread, NULL, spawn, NULL) ||
        read(started[0], &byte, 1) != 1)
        return 1;
    ready(argc, argv);
    close(ended[1]);
    return pthread_join(thread, NULL);
}
