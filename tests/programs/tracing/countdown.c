/* countdown select|pselect|ppoll: the main thread waits in that call while it gets ignored signals.
 * The time that the kernel then leaves in the timeout must be less by all that they have taken. */
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <time.h>

#include "asleep.h"

enum { TIMEOUT = 1000, SIGNALS = 1000 };

volatile long watched;
static volatile pid_t caller;
static int ends[2];
static double disturbed_for;

static double seconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void wake_caller(void)
{
    await_sleep(&caller);
    CHECK(!tgkill(getpid(), caller, SIGWINCH));
    await_sleep(&caller);
}

static void *disturb(void *unused)
{
    wake_caller();

    const double start = seconds();
    for (int i = 0; i < SIGNALS; i++)
        CHECK(!tgkill(getpid(), caller, SIGWINCH) && !usleep(10));
    disturbed_for = seconds() - start;
    wake_caller();
    CHECK(write(ends[1], "", 1) == 1);
    return unused;
}

/* The C library hides the time that pselect and ppoll leave. */
static double wait_for_input(const char *call)
{
    struct timeval coarse = {TIMEOUT};
    struct timespec fine = {TIMEOUT};
    fd_set readable = {0};

    FD_SET(ends[0], &readable);
    caller = gettid();
    if (!strcmp(call, "select")) {
        CHECK(select(ends[0] + 1, &readable, NULL, NULL, &coarse) == 1);
        return (double)coarse.tv_sec + (double)coarse.tv_usec / 1e6;
    }
    if (!strcmp(call, "pselect"))
        CHECK(syscall(SYS_pselect6, ends[0] + 1L, &readable, NULL, NULL, &fine, NULL) == 1);
    else
        CHECK(syscall(SYS_ppoll, &(struct pollfd){ends[0], POLLIN}, 1L, &fine, NULL, 0L) == 1);
    return (double)fine.tv_sec + (double)fine.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
    pthread_t thread;

    CHECK(argc > 1 && !pipe(ends) && !pthread_create(&thread, NULL, disturb, NULL));

    const double start = seconds(), used = TIMEOUT - wait_for_input(argv[1]);
    CHECK(!pthread_join(thread, NULL) && used >= disturbed_for && used <= seconds() - start);
    return 0;
}
