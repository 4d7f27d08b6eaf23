/* uncounted SCENE: it waits in ppoll, and the kernel does not take all of that time off the
 * timeout.
 *
 *   constant     the timeout is read-only, and ignored signals come;
 *   job-control  a child stops it for a while. */
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>

#include "asleep.h"

enum { TIMEOUT = 1000, STOP_US = 200000 };

volatile long watched;
static const struct timespec constant = {TIMEOUT};
static int ends[2];

static double seconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void disturb(pid_t waiter, bool stops)
{
    await_sleep(&waiter);
    for (int i = 0; i < 3; i++) {
        CHECK(!kill(waiter, SIGWINCH));
        await_sleep(&waiter);
    }
    if (stops) {
        CHECK(!kill(waiter, SIGSTOP) && !usleep(2 * STOP_US) && !kill(waiter, SIGCONT));
        await_sleep(&waiter);
    }
    CHECK(write(ends[1], "", 1) == 1);
}

int main(int argc, char **argv)
{
    struct timespec left = constant;

    CHECK(argc > 1 && !pipe(ends));

    const bool stops = !strcmp(argv[1], "job-control");
    if (!fork()) {
        disturb(getppid(), stops);
        return 0;
    }

    const double start = seconds();
    CHECK(syscall(SYS_ppoll, &(struct pollfd){ends[0], POLLIN}, 1L, stops ? &left : &constant, NULL,
                  0L) == 1);

    const double used = TIMEOUT - (double)left.tv_sec - (double)left.tv_nsec / 1e9;
    CHECK(*(const volatile time_t *)&constant.tv_sec == TIMEOUT);
    CHECK(!stops || used <= seconds() - start - STOP_US / 1e6);
    return wait(NULL) < 0;
}
