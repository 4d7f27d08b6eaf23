/* For each line of input, a second thread calls tick(), which writes `watched`, and then answers.
 * In between it waits in epoll_wait, and fails if that does. */
#include <pthread.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "../cases/case.h"

volatile long watched;

DISTINCT void tick(void)
{
    watched++;
}

static void *serve(void *result)
{
    const int poller = epoll_create1(0);
    struct epoll_event event = {.events = EPOLLIN};
    char byte;

    epoll_ctl(poller, EPOLL_CTL_ADD, STDIN_FILENO, &event);
    for (;;) {
        puts("ready");
        fflush(stdout);
        if (epoll_wait(poller, &event, 1, -1) != 1)
            exit(1);
        if (read(STDIN_FILENO, &byte, 1) != 1)
            return result;
        tick();
    }
}

int main(void)
{
    pthread_t thread;

    return pthread_create(&thread, NULL, serve, NULL) || pthread_join(thread, NULL);
}
