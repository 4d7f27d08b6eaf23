/* socket_events SCENE: the main thread is half-way through a transfer on a socket, and has had an
 * ignored signal. Then:
 *
 *   reset-recv, reset-write  the peer resets the connection, which the next call must report;
 *   shutdown, shutdown-unix  another thread shuts the socket down, which must raise no SIGPIPE;
 *   trickle                  bytes and signals keep coming, and the timeout must still end it. */
#include <errno.h>
#include <netinet/in.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/socket.h>

#include "asleep.h"

enum { SIZE = 16 << 20, SIGNALS = 3 };

volatile long watched;
static char bytes[SIZE];
static const char *scene;
static volatile pid_t caller;
static int own, peer;

static void connect_over_loopback(void)
{
    struct sockaddr_in place = {AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct sockaddr *address = (struct sockaddr *)&place;
    const int listener = socket(AF_INET, SOCK_STREAM, 0);

    own = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(listener >= 0 && own >= 0 && !bind(listener, address, sizeof place));
    CHECK(!listen(listener, 1) && !getsockname(listener, address, &(socklen_t){sizeof place}));
    CHECK(!connect(own, address, sizeof place) && (peer = accept(listener, NULL, NULL)) > 0);
}

static void connect_pair(void)
{
    int ends[2];

    CHECK(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    own = ends[0];
    peer = ends[1];
}

static void *disturb(void *unused)
{
    const bool trickles = !strcmp(scene, "trickle");

    for (int i = 0; trickles || i < SIGNALS; i++, usleep(10000)) {
        await_sleep(&caller);
        CHECK(!tgkill(getpid(), caller, SIGWINCH) && (!trickles || write(peer, "", 1) == 1));
    }
    await_sleep(&caller);
    if (strstr(scene, "shutdown"))
        CHECK(!shutdown(own, SHUT_WR));
    else
        CHECK(
            !setsockopt(peer, SOL_SOCKET, SO_LINGER, &(struct linger){1}, sizeof(struct linger)) &&
            !close(peer));
    return unused;
}

int main(int argc, char **argv)
{
    const struct timeval timeout = {.tv_usec = 300000};
    pthread_t thread;

    CHECK(argc > 1 && signal(SIGPIPE, SIG_DFL) != SIG_ERR);
    scene = argv[1];
    if (strstr(scene, "unix"))
        connect_pair();
    else
        connect_over_loopback();

    const bool receives = !strcmp(scene, "reset-recv") || !strcmp(scene, "trickle");
    CHECK(!receives || write(peer, "abc", 3) == 3);
    CHECK(strcmp(scene, "trickle") != 0 ||
          !setsockopt(own, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout));
    CHECK(!pthread_create(&thread, NULL, disturb, NULL));
    caller = gettid();

    const ssize_t moved = receives ? recv(own, bytes, SIZE, MSG_WAITALL) : write(own, bytes, SIZE);
    CHECK(moved > 0 && moved < SIZE);
    if (strstr(scene, "reset"))
        CHECK((receives ? read(own, bytes, 1) : write(own, bytes, 1)) < 0 && errno == ECONNRESET);
    return 0;
}
