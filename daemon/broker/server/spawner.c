/* Forks workers, either directly or in the spawner process. */
#include "daemon/broker/server/spawner.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>

#include "base/memory.h"
#include "base/pidfd.h"

enum { FIRST_FD = 3 };

/* Moves the sockets to FIRST_FD and the following numbers, and closes all higher descriptors. */
static bool keep_only(const struct fd_list *sockets)
{
    const int count = (int)sockets->count;
    int copies[SOCKET_MAX_FDS];

    for (int i = 0; i < count; i++)
        copies[i] = fcntl(sockets->fds[i], F_DUPFD, FIRST_FD + count);
    for (int i = 0; i < count; i++)
        if (dup2(copies[i], FIRST_FD + i) < 0)
            return false;
    return !close_range(FIRST_FD + count, ~0U, 0);
}

static int run_worker(worker_function *worker, const struct peer *peer,
                      const struct fd_list *sockets)
{
    const struct worker_setup setup = {.client = FIRST_FD + SETUP_CLIENT,
                                       .broker = FIRST_FD + SETUP_BROKER,
                                       .notification = FIRST_FD + SETUP_NOTIFICATION,
                                       .client_pid = peer->pid,
                                       .trusted = peer->is_unconfined,
                                       .guarded = peer->is_guarded,
                                       .pid_depth = peer->pid_depth};

    if (!keep_only(sockets) || !peer_become(setup.client, peer)) {
        fprintf(stderr, "debugd: cannot serve user %u: %s\n", peer->user, strerror(errno));
        return EXIT_FAILURE;
    }
    /* The worker must survive a signal to the broker's process group, so that it can restore the
     * target. */
    setpgid(0, 0);

    struct fd_list self = {.fds = {pidfd_open(getpid(), 0)}, .count = 1};
    const struct broker_request hello = {.operation = BROKER_INTRODUCE};
    socket_send(setup.broker, &hello, sizeof hello, &self);
    fd_list_close(&self);
    return worker(&setup);
}

struct error *spawn_worker(worker_function *worker, const struct peer *peer,
                           const struct fd_list *sockets)
{
    /* The broker learns of a worker's exit from its socket, so the kernel may reap it. */
    signal(SIGCHLD, SIG_IGN);

    const pid_t child = fork();
    if (child == 0)
        _exit(run_worker(worker, peer, sockets));
    return child < 0 ? error_errno("cannot start a worker") : NULL;
}

static int run_spawner(worker_function *worker, int socket)
{
    if (!keep_only(&(struct fd_list){.fds = {socket}, .count = 1}))
        return EXIT_FAILURE;
    for (;;) {
        AUTO(fd_list_close) struct fd_list sockets = {0};
        struct peer peer;

        if (socket_receive(FIRST_FD, &peer, sizeof peer, &sockets) != sizeof peer)
            return EXIT_SUCCESS;
        if (sockets.count != SETUP_FD_COUNT)
            continue;
        AUTO(error_free) struct error *error = spawn_worker(worker, &peer, &sockets);
        if (error)
            fprintf(stderr, "debugd: %s\n", error->message);
    }
}

struct error *spawner_start(worker_function *worker, int *socket, pid_t *pid)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
        return error_errno("cannot make a socket");

    AUTO_CLOSE int near = ends[0], far = ends[1];
    *pid = fork();
    if (*pid == 0)
        _exit(run_spawner(worker, far));
    if (*pid < 0)
        return error_errno("cannot fork");
    *socket = TAKE_FD(near);
    return NULL;
}

struct error *spawner_ask(int socket, const struct peer *peer, const struct fd_list *sockets)
{
    return socket_send(socket, peer, sizeof *peer, sockets) < 0
               ? error_errno("cannot start a worker")
               : NULL;
}
