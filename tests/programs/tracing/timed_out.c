/* Sends more than a socket takes, while signals that it ignores come faster than the socket's
 * timeout. The call must return its short count, and not before that time is up. */
#include <signal.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <time.h>

#include "check.h"

enum { SIZE = 4 << 20, PERIOD_US = 40000, TIMEOUT_US = 200000, MILLION = 1000000 };

volatile long watched;
static char sent[SIZE];

static long long microseconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * (long long)MILLION + now.tv_nsec / 1000;
}

int main(void)
{
    const struct timeval period = {.tv_usec = PERIOD_US}, timeout = {.tv_usec = TIMEOUT_US};
    int ends[2];

    CHECK(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    CHECK(!setsockopt(ends[1], SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout));
    signal(SIGALRM, SIG_IGN);
    setitimer(ITIMER_REAL, &(struct itimerval){period, period}, NULL);

    const long long start = microseconds();
    const ssize_t count = send(ends[1], sent, SIZE, 0);
    CHECK(count > 0 && count < SIZE && microseconds() - start >= TIMEOUT_US * 9 / 10);
    watched = 1;
    return 0;
}
