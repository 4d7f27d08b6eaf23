/* Creates a worker's sockets, and runs the thread that serves its requests. */
#include "daemon/broker/server/worker_channel.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "daemon/broker/server/requests.h"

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
    AUTO(worker_channel_free) struct worker_channel *channel = NEW(struct worker_channel);

    channel->requests = channel->notification = -1;
    TRY(open_pair(&channel->requests, far_ends));
    TRY(open_pair(&channel->notification, far_ends));
    TRY(client_state_new(registry, peer, channel->notification, &channel->client));
    *result = TAKE(channel);
    return NULL;
}

static bool serve_request(const struct worker_channel *channel)
{
    AUTO(fd_list_close) struct fd_list received = {0}, passed = {0};
    struct broker_request request;
    struct broker_reply reply;

    if (socket_receive(channel->requests, &request, sizeof request, &received) != sizeof request)
        return false;
    return !requests_serve(channel->client, &request, &received, &reply, &passed) ||
           socket_send(channel->requests, &reply, sizeof reply, &passed) == sizeof reply;
}

static void *serve(void *context)
{
    struct worker_channel *channel = context;
    const int ends = channel->ends;

    while (serve_request(channel))
        continue;
    requests_undo_all(channel->client);
    client_state_free(TAKE(channel->client));
    channel->is_over = true;
    eventfd_write(ends, 1);
    return NULL;
}

struct error *worker_channel_start(struct worker_channel *channel, int ends)
{
    channel->ends = ends;
    errno = pthread_create(&channel->thread, NULL, serve, channel);
    channel->is_started = !errno;
    return errno ? error_errno("cannot start a thread") : NULL;
}

void worker_channel_request_exit(const struct worker_channel *channel)
{
    shutdown(channel->notification, SHUT_RDWR);
}

void worker_channel_stop_serving(const struct worker_channel *channel)
{
    shutdown(channel->requests, SHUT_RDWR);
}

void worker_channel_free(struct worker_channel *channel)
{
    if (!channel)
        return;
    if (channel->is_started)
        pthread_join(channel->thread, NULL);
    client_state_free(channel->client);
    cleanup_close(&channel->requests);
    cleanup_close(&channel->notification);
    free(channel);
}
