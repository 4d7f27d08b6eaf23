/* timed_wait CALL MILLISECONDS: a second thread waits until its timeout, in a call that any wake-up
 * fails. CALL is `epoll`, `signal`, `socket`, or `inline` for an epoll_wait that libc does not
 * make.
 *
 * It prints that thread's id, and later how long it has waited. At each line on its input it prints
 * the time since the call. */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>

#include "check.h"

volatile long watched;
static double start;

static double milliseconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

/* The compiler may keep a value in an argument's register across such a call. */
static void wait_inline(long poller, long timeout)
{
#ifdef __x86_64__
    register long kept __asm__("r10") = timeout;
    long result = SYS_epoll_wait;

    __asm__ volatile("syscall"
                     : "+a"(result), "+r"(kept)
                     : "D"(poller), "S"(&(struct epoll_event){0}), "d"(1)
                     : "rcx", "r11", "memory");
    CHECK(!result && kept == timeout);
#endif
}

static void *run(void *arguments)
{
    const char *call = ((char **)arguments)[1];
    const int timeout = (int)strtol(((char **)arguments)[2], NULL, 10), poller = epoll_create1(0);
    const struct timeval time = {timeout / 1000, timeout % 1000 * 1000L};
    sigset_t none;
    int ends[2];

    CHECK(!sigemptyset(&none) && !socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    CHECK(!setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &time, sizeof time));
    printf("thread %d\n", gettid());
    start = milliseconds();
    if (!strcmp(call, "epoll"))
        CHECK(!epoll_wait(poller, &(struct epoll_event){0}, 1, timeout));
    else if (!strcmp(call, "signal"))
        CHECK(sigtimedwait(&none, NULL, &(struct timespec){time.tv_sec, time.tv_usec * 1000}) < 0 &&
              errno == EAGAIN);
    else if (!strcmp(call, "socket"))
        CHECK(recv(ends[0], &(char){0}, 1, 0) < 0 && errno == EAGAIN);
    else
        wait_inline(poller, timeout);
    printf("waited %f\n", milliseconds() - start);
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t thread;

    setlinebuf(stdout);
    CHECK(argc > 2 && !pthread_create(&thread, NULL, run, argv));
    while (getchar() != EOF)
        printf("now %f\n", milliseconds() - start);
}
