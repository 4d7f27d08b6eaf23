/* The privileged loop. It parses no JSON, never traces, and never waits for a worker. */
#include "daemon/broker/broker.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <utlist.h>

#include "daemon/broker/ledger.h"
#include "daemon/loop.h"

enum { CLIENT_FD = 3, BROKER_FD = 4, GROUPS_MAX = 1024 };

struct broker {
    struct event_base *loop;
    worker_function *worker;
    struct line *lines;
    bool listening;
};

/* The broker's end of the line to one worker. */
struct line {
    struct broker *broker;
    struct source *source;
    struct ledger *ledger;
    struct line *prev, *next;
};

static void line_free(struct line *line)
{
    DL_DELETE(line->broker->lines, line);
    ledger_free(line->ledger);
    source_free(line->source);
    free(line);
}

static void on_request(void *context)
{
    struct line *line = context;
    AUTO(fd_list_close) struct fd_list received = {0}, passed = {0};
    struct broker_request request;
    struct broker_reply reply = {0};
    const int socket = source_fd(line->source);

    if (socket_receive(socket, &request, sizeof request, &received) == sizeof request) {
        AUTO(error_free)
        struct error *error =
            ledger_serve(line->ledger, &request, &received, &reply.value, &passed);

        if (error) {
            reply.failed = true;
            reply.code = error->code;
            snprintf(reply.message, sizeof reply.message, "%s", error->message);
        }
        if (socket_send(socket, &reply, sizeof reply, &passed) == sizeof reply)
            return;
    }
    if (!line->broker->listening)
        loop_quit(line->broker->loop);
    line_free(line);
}

static bool become_client(int client, const struct ucred *peer)
{
    gid_t groups[GROUPS_MAX];
    socklen_t size = sizeof groups;

    return !getsockopt(client, SOL_SOCKET, SO_PEERGROUPS, groups, &size) &&
           !setgroups(size / sizeof *groups, groups) &&
           !setresgid(peer->gid, peer->gid, peer->gid) &&
           !setresuid(peer->uid, peer->uid, peer->uid) && !prctl(PR_SET_DUMPABLE, 0);
}

static int run_worker(const struct broker *broker, int client, int line, const struct ucred *peer)
{
    const bool trusted = peer->uid == geteuid();

    /* Of the broker's descriptors it keeps only these two. */
    client = fcntl(client, F_DUPFD, BROKER_FD + 1);
    line = fcntl(line, F_DUPFD, BROKER_FD + 1);
    if (dup2(client, CLIENT_FD) < 0 || dup2(line, BROKER_FD) < 0 ||
        close_range(BROKER_FD + 1, ~0U, 0) || (!trusted && !become_client(CLIENT_FD, peer))) {
        fprintf(stderr, "debugd: cannot serve user %u: %s\n", peer->uid, strerror(errno));
        return EXIT_FAILURE;
    }
    /* It must outlive whatever ends the broker's group, to restore the target. */
    setpgid(0, 0);
    return broker->worker(CLIENT_FD, BROKER_FD, trusted);
}

static struct error *serve_client(struct broker *broker, int client)
{
    struct ucred peer;
    int ends[2];

    if (getsockopt(client, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
        return error_errno("cannot take a client");

    AUTO_CLOSE int own_end = ends[0], worker_end = ends[1];
    const pid_t worker = fork();
    if (worker < 0)
        return error_errno("cannot start a worker");
    if (worker == 0)
        _exit(run_worker(broker, client, worker_end, &peer));

    struct line *line = NEW(struct line);
    *line = (struct line){.broker = broker, .ledger = ledger_new(peer.uid)};
    line->source = source_readable(broker->loop, TAKE_FD(own_end), on_request, line);
    DL_APPEND(broker->lines, line);
    return NULL;
}

struct listener {
    struct broker *broker;
    int socket;
};

static void on_connection(void *context)
{
    const struct listener *listener = context;
    AUTO_CLOSE int client = accept4(listener->socket, NULL, NULL, SOCK_CLOEXEC);
    AUTO(error_free)
    struct error *error = client < 0 ? NULL : serve_client(listener->broker, client);

    if (error)
        fprintf(stderr, "debugd: %s\n", error->message);
}

static void on_termination(void *loop)
{
    loop_quit(loop);
}

struct error *broker_run(int socket, worker_function *worker)
{
    AUTO(loop_free) struct event_base *loop = loop_new();
    struct broker broker = {.loop = loop, .worker = worker};
    struct listener listener = {.broker = &broker, .socket = socket};
    AUTO(source_free) struct source *connections = NULL;
    AUTO(source_free) struct source *termination = source_termination(loop, on_termination, loop);
    int listening = 0;

    /* A worker's end shows as the end of its line; the kernel reaps it. */
    signal(SIGCHLD, SIG_IGN);
    getsockopt(socket, SOL_SOCKET, SO_ACCEPTCONN, &listening, &(socklen_t){sizeof listening});
    broker.listening = listening;
    if (listening) {
        connections = source_readable(loop, socket, on_connection, &listener);
    } else {
        TRY(serve_client(&broker, socket));
        close(socket);
    }
    loop_run(loop);
    while (broker.lines)
        line_free(broker.lines);
    return NULL;
}
