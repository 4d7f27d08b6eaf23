/* Creates a worker's sockets, and runs the thread that serves its requests. */
#include "daemon/broker/worker_channel.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "daemon/broker/requests.h"

static struct error *open_pair(int *near, struct fd_list *far_ends)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
        return error_errno("cannot take a client");
    *near = ends[0];
    far_ends->fds[far_ends->count++] = ends[1];
    return NULL;
}

struct error *worker_channel_new(struct registry *registry, const struct peer *peer,
                                 struct fd_list *far_ends, struct worker_channel **result)
{
    AUTO(worker_channel_free) struct worker_channel *line = NEW(struct worker_channel);

    line->requests = line->notification = -1;
    TRY(open_pair(&line->requests, far_ends));
    TRY(open_pair(&line->notification, far_ends));
    TRY(client_state_new(registry, peer, line->notification, &line->tenant));
    *result = TAKE(line);
    return NULL;
}

static bool serve_request(const struct worker_channel *line)
{
    AUTO(fd_list_close) struct fd_list received = {0}, passed = {0};
    struct broker_request request;
    struct broker_reply reply;

    if (socket_receive(line->requests, &request, sizeof request, &received) != sizeof request)
        return false;
    return !client_state_serve(line->tenant, &request, &received, &reply, &passed) ||
           socket_send(line->requests, &reply, sizeof reply, &passed) == sizeof reply;
}

static void *serve(void *context)
{
    struct worker_channel *line = context;
    const int ends = line->ends;

    while (serve_request(line))
        continue;
    requests_undo_all(line->tenant);
    client_state_free(TAKE(line->tenant));
    line->is_over = true;
    eventfd_write(ends, 1);
    return NULL;
}

struct error *worker_channel_start(struct worker_channel *line, int ends)
{
    line->ends = ends;
    errno = pthread_create(&line->thread, NULL, serve, line);
    line->is_started = !errno;
    return errno ? error_errno("cannot start a thread") : NULL;
}

void worker_channel_dismiss(const struct worker_channel *line)
{
    shutdown(line->notification, SHUT_RDWR);
}

void worker_channel_cut(const struct worker_channel *line)
{
    shutdown(line->requests, SHUT_RDWR);
}

void worker_channel_free(struct worker_channel *line)
{
    if (!line)
        return;
    if (line->is_started)
        pthread_join(line->thread, NULL);
    client_state_free(line->tenant);
    cleanup_close(&line->requests);
    cleanup_close(&line->notification);
    free(line);
}
