/* busy_then_idle CALL WHEN: a thread makes many system calls, and then sleeps in one. The process
 * is sent signals that it ignores: `at-once`, or `once-woken` by a tracer. CALL is one of these:
 *
 *   epoll    an epoll_wait, while another thread keeps changing its mask and so takes the signals;
 *   recvmsg  a half-done recvmsg, whose last byte comes with a descriptor.
 *
 * It fails if the call returns early. */
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "check.h"

/* A thread that is interrupted sleeps in its call, stops, stops at the entry, and sleeps again. */
enum { SIGNALS = 200, SLEEPS_IF_INTERRUPTED = 4 };

volatile long watched;
static _Atomic long sleeps_before = -1;
static long sleeps_awaited;
static int ends[2];

static union {
    char bytes[CMSG_SPACE(sizeof(int))];
    struct cmsghdr header;
} control;

static long count_main_threads_sleeps(void)
{
    FILE *status = fopen("/proc/self/status", "r");
    long count = -1;

    CHECK(status);
    for (char line[256]; fgets(line, sizeof line, status);)
        sscanf(line, "voluntary_ctxt_switches: %ld", &count);
    fclose(status);
    return count;
}

static struct msghdr message_of(struct iovec *bytes)
{
    return (struct msghdr){.msg_iov = bytes,
                           .msg_iovlen = 1,
                           .msg_control = &control,
                           .msg_controllen = CMSG_LEN(sizeof(int))};
}

static void *change_mask(void *result)
{
    sigset_t one;

    sigemptyset(&one);
    sigaddset(&one, SIGUSR1);
    for (int i = 0; !watched; i++)
        pthread_sigmask(i % 2 ? SIG_BLOCK : SIG_UNBLOCK, &one, NULL);
    return result;
}

/* Polls, because /proc sends no event. */
static void *send_signals(void *result)
{
    struct iovec byte = {&(char){0}, 1};
    const struct msghdr message = message_of(&byte);
    sigset_t all;

    while (sleeps_before < 0 || count_main_threads_sleeps() < sleeps_before + sleeps_awaited)
        usleep(sleeps_awaited > 1 ? 20000 : 1000);
    CHECK(!pthread_create(&(pthread_t){0}, NULL, change_mask, NULL));
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    for (int i = 0; i < SIGNALS; i++, usleep(1000))
        kill(getpid(), SIGWINCH);
    control.header = (struct cmsghdr){CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
    CHECK(sendmsg(ends[1], &message, 0) == 1);
    return result;
}

int main(int argc, char **argv)
{
    struct epoll_event event = {.events = EPOLLIN};
    struct iovec bytes = {(char[2]){0}, 2};
    struct msghdr message = message_of(&bytes);
    const int poller = epoll_create1(0), polls = argc > 1 && !strcmp(argv[1], "epoll");

    sleeps_awaited = argc > 2 && !strcmp(argv[2], "once-woken") ? SLEEPS_IF_INTERRUPTED : 1;
    CHECK(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    CHECK(polls ? !epoll_ctl(poller, EPOLL_CTL_ADD, ends[0], &event) : write(ends[1], "", 1) == 1);
    CHECK(!pthread_create(&(pthread_t){0}, NULL, send_signals, NULL));
    become_busy();
    sleeps_before = count_main_threads_sleeps();
    CHECK(polls ? epoll_wait(poller, &event, 1, -1) == 1
                : recvmsg(ends[0], &message, MSG_WAITALL) == 2 &&
                      *(int *)CMSG_DATA(&control.header) > 0);
    watched = 1;
}
