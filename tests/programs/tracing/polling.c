/* Threads enter epoll_wait again and again, until a line comes. It fails if any call does. */
#include <pthread.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "check.h"

enum { THREADS = 48 };

volatile long watched;

static void *keep_polling(void *result)
{
    const int poller = epoll_create1(0);
    struct epoll_event event;

    for (;;)
        CHECK(epoll_wait(poller, &event, 1, 1) == 0);
    return result;
}

int main(int argc, char **argv)
{
    pthread_t thread;

    for (int i = 0; i < THREADS; i++)
        CHECK(!pthread_create(&thread, NULL, keep_polling, NULL));
    ready(argc, argv);
    return 0;
}
