/* socket_events SCENE [filtered]: the main thread is half-way through a transfer on a socket, and
 * has had an ignored signal. Then:
 *
 *   reset-recv, reset-write  the peer resets the connection, which the next call must report;
 *   shutdown, shutdown-unix  another thread shuts the socket down, which must raise no SIGPIPE;
 *   shutdown-late            the same, after a line of input and with no signal;
 *   trickle                  bytes and signals keep coming, and the timeout must still end it;
 *   drain, drain-writev      the peer reads all that a sendmsg or a writev sends;
 *   replace                  another socket has got the descriptor's number, and must get no byte.
 *
 * If `filtered`, seccomp kills the process for a ppoll, a sendto or a write that it does not
 * make itself. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "asleep.h"

enum { SIZE = 16 << 20, SIGNALS = 3 };

static const struct timeval timeout = {.tv_usec = 300000};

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

static void install_filter(void)
{
    const int third = strstr(scene, "drain") ? SYS_write : SYS_ppoll;
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, third, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ppoll, 1, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_sendto, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };

    CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    CHECK(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
                 &(struct sock_fprog){sizeof rules / sizeof *rules, rules}));
}

static void drain(void)
{
    static char received[SIZE];

    CHECK(recv(peer, received, SIZE, MSG_WAITALL) == SIZE && !memcmp(received, bytes, SIZE));
}

/* Untraced, the write goes on with the first socket, whose peer then sees the end of the stream. */
static void replace_socket(void)
{
    static char received[SIZE];
    const int number = own, first_peer = peer;

    await_sleep(&caller);
    connect_pair();
    CHECK(!setsockopt(own, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout));
    CHECK(dup2(own, number) == number && !tgkill(getpid(), caller, SIGWINCH));
    CHECK(recv(first_peer, received, SIZE, MSG_WAITALL) > 0);
}

static void *disturb(void *unused)
{
    const bool trickles = !strcmp(scene, "trickle"), is_late = strstr(scene, "late");

    if (!strcmp(scene, "replace")) {
        replace_socket();
        return unused;
    }
    if (is_late) {
        await_sleep(&caller);
        CHECK(puts("ready") > 0 && !fflush(stdout) && getchar() != EOF);
    }
    for (int i = 0; trickles || (!is_late && i < SIGNALS); i++, usleep(10000)) {
        await_sleep(&caller);
        CHECK(!tgkill(getpid(), caller, SIGWINCH) && (!trickles || write(peer, "", 1) == 1));
    }
    await_sleep(&caller);
    if (strstr(scene, "drain"))
        drain();
    else if (strstr(scene, "shutdown"))
        CHECK(!shutdown(own, SHUT_WR));
    else
        CHECK(
            !setsockopt(peer, SOL_SOCKET, SO_LINGER, &(struct linger){1}, sizeof(struct linger)) &&
            !close(peer));
    return unused;
}

static void send_halves(void)
{
    struct iovec halves[] = {{bytes, SIZE / 2}, {bytes + SIZE / 2, SIZE / 2}};

    if (strstr(scene, "writev"))
        CHECK(writev(own, halves, 2) == SIZE);
    else
        CHECK(sendmsg(own, &(struct msghdr){.msg_iov = halves, .msg_iovlen = 2}, 0) == SIZE);
}

static void transfer(bool receives)
{
    const int fd = own;
    const ssize_t moved = receives ? recv(fd, bytes, SIZE, MSG_WAITALL) : write(fd, bytes, SIZE);

    if (!strcmp(scene, "replace"))
        CHECK(moved > 0 && recv(peer, bytes, 1, MSG_DONTWAIT) < 0 && errno == EAGAIN);
    else
        CHECK(moved > 0 && moved < SIZE);
    if (strstr(scene, "reset"))
        CHECK((receives ? read(fd, bytes, 1) : write(fd, bytes, 1)) < 0 && errno == ECONNRESET);
}

int main(int argc, char **argv)
{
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
    for (size_t i = 0; i < SIZE; i += 1000)
        bytes[i] = (char)(i / 1000);
    if (argc > 2)
        install_filter();
    CHECK(!pthread_create(&thread, NULL, disturb, NULL));
    /* The error must reach the next call even if that would make no stop. */
    if (strstr(scene, "reset"))
        become_busy();
    caller = gettid();
    if (!strstr(scene, "drain")) {
        transfer(receives);
    } else {
        send_halves();
        CHECK(!pthread_join(thread, NULL));
    }
    return 0;
}
