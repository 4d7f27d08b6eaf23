/* driver_call SCENE: calls tcdrain, which the terminal driver fails with EINTR if any signal is
 * pending, while a second thread keeps sending one.
 *
 *   ignored  it fails if any call does;
 *   handled  the signal has a handler, and it ends once a call has failed. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <termios.h>

#include "check.h"

enum { SIGNALS = 2000 };

volatile long watched;
static _Atomic long sent;
static pthread_t caller;

static void on_signal(int signal)
{
    (void)signal;
}

static void *disturb(void *unused)
{
    for (;; sent++, usleep(50))
        pthread_kill(caller, SIGWINCH);
    return unused;
}

int main(int argc, char **argv)
{
    const int master = posix_openpt(O_RDWR | O_NOCTTY);
    pthread_t thread;

    CHECK(argc > 1 && master >= 0 && !unlockpt(master));

    const int slave = open(ptsname(master), O_RDWR | O_NOCTTY);
    caller = pthread_self();
    CHECK(slave >= 0 && !pthread_create(&thread, NULL, disturb, NULL));
    if (!strcmp(argv[1], "handled")) {
        signal(SIGWINCH, on_signal);
        while (!tcdrain(slave))
            continue;
        CHECK(errno == EINTR);
    } else {
        while (sent < SIGNALS)
            CHECK(!tcdrain(slave));
    }
    return 0;
}
