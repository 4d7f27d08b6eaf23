/* The main thread waits in epoll_wait while a child sends signals that the process ignores. Another
 * thread keeps changing its mask, and so takes them first. Prints how often the wait was cut short.
 */
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "check.h"

enum { SIGNALS = 200 };

volatile long watched;

static void *change_mask(void *result)
{
    sigset_t one;

    sigemptyset(&one);
    sigaddset(&one, SIGUSR1);
    for (int i = 0; !watched; i++)
        pthread_sigmask(i % 2 ? SIG_BLOCK : SIG_UNBLOCK, &one, NULL);
    return result;
}

int main(void)
{
    const int poller = epoll_create1(0);
    struct epoll_event event = {.events = EPOLLIN};
    int ends[2], failures = 0;
    pthread_t thread;

    CHECK(!pipe(ends) && !epoll_ctl(poller, EPOLL_CTL_ADD, ends[0], &event));
    CHECK(!pthread_create(&thread, NULL, change_mask, NULL));
    if (!fork()) {
        for (int i = 0; i < SIGNALS; i++) {
            usleep(1000);
            kill(getppid(), SIGWINCH);
        }
        _exit(0);
    }
    close(ends[1]);
    while (epoll_wait(poller, &event, 1, -1) < 0)
        failures++;
    watched = 1;
    printf("%d failures\n", failures);
    return pthread_join(thread, NULL);
}
