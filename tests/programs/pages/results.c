/* While the main thread sleeps in a call, another thread overwrites the call's result structure in
 * `arena`. The kernel then stores the very bytes that were there at the start, which must arrive.
 */
#include <poll.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "scene.h"

struct {
    int status;
    struct rusage usage;
    siginfo_t info;
    struct pollfd waits[2];
    fd_set readable;
    struct epoll_event events[2];
    struct msghdr message;
    struct sockaddr address;
    socklen_t length;
} arena PAGE_ALIGNED;

static int line[2], idle_line[2];
static void *spoiled;
static size_t spoiled_size;

static void *spoil_and_wake(void *unused)
{
    await_sleep(getpid());
    memset(spoiled, 0x55, spoiled_size);
    CHECK(write(line[1], "", 1) == 1);
    return unused;
}

static void spoil(void *bytes, size_t size)
{
    spoiled = bytes;
    spoiled_size = size;
    start(spoil_and_wake, NULL);
}

static pid_t start_child(void)
{
    const pid_t child = fork();
    char byte;

    if (!child)
        _exit(read(line[0], &byte, 1) != 1);
    return child;
}

static void by_wait4(void)
{
    const pid_t child = start_child();

    spoil(&arena, sizeof(long) + sizeof arena.usage);
    CHECK(wait4(child, &arena.status, 0, &arena.usage) == child && !arena.status);
    CHECK(!arena.usage.ru_nswap);
}

static void by_waitid(void)
{
    const pid_t child = start_child();

    spoil(&arena.info, sizeof arena.info);
    CHECK(!waitid(P_PID, child, &arena.info, WEXITED));
    CHECK(arena.info.si_code == CLD_EXITED && arena.info.si_pid == child && !arena.info.si_status);
    CHECK(((char *)&arena.info)[sizeof arena.info - 1] == 0x55);
}

static void by_poll(void)
{
    arena.waits[0] = (struct pollfd){line[0], POLLIN};
    arena.waits[1] = (struct pollfd){idle_line[0], POLLIN};
    spoil(&arena.waits[1], sizeof arena.waits[1]);
    CHECK(poll(arena.waits, 2, -1) == 1 && !arena.waits[1].revents);
    CHECK(arena.waits[1].events == 0x5555);
}

static void by_select(void)
{
    FD_SET(line[0], &arena.readable);
    spoil(&arena.readable, sizeof arena.readable);
    CHECK(select(line[0] + 1, &arena.readable, NULL, NULL, NULL) == 1);
    CHECK(arena.readable.fds_bits[0] == 1L << line[0] && arena.readable.fds_bits[1]);
}

static void by_epoll(void)
{
    const int set = epoll_create1(0);

    CHECK(!epoll_ctl(set, EPOLL_CTL_ADD, line[0], &(struct epoll_event){EPOLLIN}));
    spoil(arena.events, sizeof arena.events);
    CHECK(epoll_wait(set, arena.events, 2, -1) == 1 && arena.events[0].events == EPOLLIN);
    CHECK(!arena.events[0].data.u64 && arena.events[1].events == 0x55555555);
}

static void by_recvmsg(void)
{
    char byte;

    arena.message = (struct msghdr){.msg_iov = &(struct iovec){&byte, 1}, .msg_iovlen = 1};
    spoil(&arena.message.msg_flags, sizeof arena.message.msg_flags);
    CHECK(recvmsg(line[0], &arena.message, 0) == 1 && !arena.message.msg_flags);
}

/* A name that the kernel has picked starts with a zero byte, and is 8 bytes long. */
static void by_recvfrom(void)
{
    char byte;

    CHECK(!bind(line[1], &(struct sockaddr){AF_UNIX}, sizeof(sa_family_t)));
    arena.length = sizeof arena.address;
    spoil(&arena.address, sizeof arena.address);
    CHECK(recvfrom(line[0], &byte, 1, 0, &arena.address, &arena.length) == 1 && arena.length == 8);
    CHECK(arena.address.sa_family == AF_UNIX && !arena.address.sa_data[0]);
    CHECK(arena.address.sa_data[6] == 0x55);
}

int main(int argc, char **argv)
{
    static const struct scene scenes[] = {
        {"wait4", by_wait4},       {"waitid", by_waitid},
        {"poll", by_poll},         {"select", by_select},
        {"epoll", by_epoll},       {"recvmsg", by_recvmsg},
        {"recvfrom", by_recvfrom}, {0},
    };

    CHECK(!socketpair(AF_UNIX, SOCK_DGRAM, 0, line) && !pipe(idle_line));
    return play(scenes, argc, argv);
}
