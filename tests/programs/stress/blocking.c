/* Actions that block in system calls which a stop would interrupt or cut short. */
#include <errno.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#include "stress.h"

enum { MILLISECOND = 1000000, LONG_WRITE = 200000 };

static long now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000 * MILLISECOND + time.tv_nsec;
}

/* Whether a call that began when `spawns_ended` had this value may have got a SIGCHLD. */
static bool was_interrupted_by_spawn(long result, long ended)
{
    return result < 0 && errno == EINTR && spawns_begun != ended;
}

static long epoll_timeout(struct actor *actor)
{
    const int poller = epoll_create1(0), timeout = 1 + (int)pick(actor, 3);
    const long start = now(), ended = spawns_ended;
    const int result = epoll_wait(poller, (struct epoll_event *)actor->scratch->bytes, 1, timeout);

    if (!was_interrupted_by_spawn(result, ended))
        CHECK(result == 0 && now() - start >= (long)timeout * MILLISECOND);
    return close(poller);
}

static long signal_timeout(struct actor *actor)
{
    const struct timespec timeout = {.tv_nsec = (1L + pick(actor, 3)) * MILLISECOND};
    const long ended = spawns_ended;
    sigset_t set;

    sigemptyset(&set);
    sigaddset(&set, SIGUSR2);

    const int result = sigtimedwait(&set, NULL, &timeout);
    CHECK(was_interrupted_by_spawn(result, ended) || (result < 0 && errno == EAGAIN));
    return 0;
}

static long nap(struct actor *actor)
{
    const struct timespec length = {.tv_nsec = (1L + pick(actor, 2)) * MILLISECOND};
    const long start = now();

    CHECK(!nanosleep(&length, NULL) && now() - start >= length.tv_nsec);
    return 0;
}

/* Uses up the calls at which debugd stops, so that BPF follows the next ones where it can. */
static long many_calls(struct actor *actor)
{
    for (long left = pick(actor, 200); left > 0; left--)
        getppid();
    return 0;
}

/* A second thread, at the other end of a pipe or socket from the one that blocks. */
struct peer {
    int ends[2];
    pthread_t blocked;
    char letter;
};

/* SIGWINCH is ignored, but under a tracer it wakes the thread all the same. */
static void disturb(const struct peer *peer)
{
    store(NULL);
    CHECK(!pthread_kill(peer->blocked, SIGWINCH));
    usleep(300);
}

static void *send_letters(void *argument)
{
    const struct peer *peer = argument;
    char bytes[BUFFER_SIZE];

    memset(bytes, peer->letter, sizeof bytes);
    disturb(peer);
    CHECK(write(peer->ends[1], bytes, sizeof bytes) == sizeof bytes);
    return NULL;
}

/* The buffer is on a watched page. A socket with a timeout is never restarted by the kernel. */
static long receive(struct actor *actor)
{
    struct peer peer = {.blocked = pthread_self(), .letter = (char)('a' + pick(actor, 2))};
    const struct timeval timeout = {.tv_sec = pick(actor, 2) ? 1000 : 0};
    char *bytes = actor->scratch->bytes;
    long result, ended;

    CHECK(!socketpair(AF_UNIX, SOCK_STREAM, 0, peer.ends));
    CHECK(!setsockopt(peer.ends[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout));

    const pthread_t sender = start_thread(send_letters, &peer);
    do {
        ended = spawns_ended;
        result = recv(peer.ends[0], bytes, BUFFER_SIZE, 0);
    } while (was_interrupted_by_spawn(result, ended));
    CHECK(result == BUFFER_SIZE && bytes[0] == peer.letter && bytes[result - 1] == peer.letter);
    join_thread(sender);
    return close(peer.ends[0]) + close(peer.ends[1]) + bytes[1];
}

static void *drain(void *argument)
{
    const struct peer *peer = argument;
    char bytes[LONG_WRITE / 4];

    for (long left = LONG_WRITE, got; left; left -= got) {
        disturb(peer);
        got = read(peer->ends[0], bytes, sizeof bytes);
        CHECK(got > 0 && got <= left);
    }
    return NULL;
}

/* More than a pipe holds, so that the call blocks when it is half done. */
static long long_write(struct actor *actor)
{
    static const char bytes[LONG_WRITE];
    struct peer peer = {.blocked = pthread_self()};

    CHECK(!pipe(peer.ends));

    const pthread_t reader = start_thread(drain, &peer);
    for (long left = LONG_WRITE, written; left; left -= written) {
        const long ended = spawns_ended;

        written = write(peer.ends[1], bytes, left);
        CHECK(written == left || (written > 0 && spawns_begun != ended));
    }
    join_thread(reader);
    return close(peer.ends[0]) + close(peer.ends[1]) + store(actor);
}

/* Only a few bytes of the stream are marked, as the step engine would take long over all. */
enum { MARK_DISTANCE = 1999 };

static char mark_at(long place)
{
    return (char)(1 + place / MARK_DISTANCE);
}

static void *receive_stream(void *argument)
{
    const struct peer *peer = argument;
    char bytes[LONG_WRITE / 4];

    for (long done = 0, got; done < LONG_WRITE; done += got) {
        const long size = MIN((long)sizeof bytes, LONG_WRITE - done), ended = spawns_ended;

        disturb(peer);
        got = recv(peer->ends[0], bytes, size, MSG_WAITALL);
        CHECK(got == size || (got > 0 && spawns_begun != ended));
        for (long at = roundup(done, MARK_DISTANCE); at < done + got; at += MARK_DISTANCE)
            CHECK(bytes[at - done] == mark_at(at));
    }
    return NULL;
}

/* An emulated machine has no loopback, and so gets a Unix socket. The reset at the close frees the
 * port at once. */
static void connect_stream(int ends[2])
{
    struct sockaddr_in place = {AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct sockaddr *address = (struct sockaddr *)&place;
    const int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), room = LONG_WRITE / 10;
    const struct linger reset = {.l_onoff = 1};

    ends[1] = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (listener < 0 || ends[1] < 0)
        abort();
    CHECK(!setsockopt(listener, SOL_SOCKET, SO_RCVBUF, &room, sizeof room));
    CHECK(!setsockopt(ends[1], SOL_SOCKET, SO_LINGER, &reset, sizeof reset));
    if (bind(listener, address, sizeof place) || listen(listener, 1) ||
        getsockname(listener, address, &(socklen_t){sizeof place}) ||
        connect(ends[1], address, sizeof place))
        CHECK(!close(ends[1]) && !socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    else
        CHECK((ends[0] = accept(listener, NULL, NULL)) >= 0);
    CHECK(!setsockopt(ends[1], SOL_SOCKET, SO_SNDBUF, &room, sizeof room) && !close(listener));
}

/* Both ends block when they are half done. */
static long long_stream(struct actor *actor)
{
    static char bytes[LONG_WRITE];
    struct peer peer = {.blocked = pthread_self()};

    for (long at = 0; at < LONG_WRITE; at += MARK_DISTANCE)
        bytes[at] = mark_at(at);
    connect_stream(peer.ends);

    const pthread_t reader = start_thread(receive_stream, &peer);
    for (long done = 0, written; done < LONG_WRITE; done += written) {
        const long left = LONG_WRITE - done, ended = spawns_ended;
        const struct iovec pieces[] = {{bytes + done, left / 3},
                                       {bytes + done + left / 3, left - left / 3}};

        written = writev(peer.ends[1], pieces, 2);
        CHECK(written == left || (written > 0 && spawns_begun != ended));
    }
    join_thread(reader);
    return close(peer.ends[1]) + close(peer.ends[0]) + store(actor);
}

const struct action blocking_actions[] = {
    {"epoll_timeout", epoll_timeout},
    {"signal_timeout", signal_timeout},
    {"nap", nap},
    {"many_calls", many_calls},
    {"receive", receive},
    {"long_write", long_write},
    {"long_stream", long_stream},
    {0},
};
