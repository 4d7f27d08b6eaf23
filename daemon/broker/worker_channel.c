/* The broker's end of the line to one worker. */
#include "daemon/broker/worker_channel.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

static struct error *open_pair(int *near, struct fd_list *far_ends)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
        return error_errno("cannot take a client");
    *near = ends[0];
    far_ends->fds[far_ends->count++] = ends[1];
    return NULL;
}

struct error *line_new(struct ledger *ledger, const struct peer *peer, struct fd_list *far_ends,
                       struct line **result)
{
    AUTO(line_free) struct line *line = NEW(struct line);

    line->requests = line->news = -1;
    TRY(open_pair(&line->requests, far_ends));
    TRY(open_pair(&line->news, far_ends));
    TRY(tenant_new(ledger, peer, line->news, &line->tenant));
    *result = TAKE(line);
    return NULL;
}

static bool serve_request(const struct line *line)
{
    AUTO(fd_list_close) struct fd_list received = {0}, passed = {0};
    struct broker_request request;
    struct broker_reply reply;

    if (socket_receive(line->requests, &request, sizeof request, &received) != sizeof request)
        return false;
    return !tenant_serve(line->tenant, &request, &received, &reply, &passed) ||
           socket_send(line->requests, &reply, sizeof reply, &passed) == sizeof reply;
}

static void *serve(void *context)
{
    struct line *line = context;
    const int ends = line->ends;

    while (serve_request(line))
        continue;
    tenant_free(TAKE(line->tenant));
    line->is_over = true;
    eventfd_write(ends, 1);
    return NULL;
}

struct error *line_start(struct line *line, int ends)
{
    line->ends = ends;
    errno = pthread_create(&line->thread, NULL, serve, line);
    line->is_started = !errno;
    return errno ? error_errno("cannot start a thread") : NULL;
}

void line_dismiss(const struct line *line)
{
    shutdown(line->news, SHUT_RDWR);
}

void line_cut(const struct line *line)
{
    shutdown(line->requests, SHUT_RDWR);
}

void line_free(struct line *line)
{
    if (!line)
        return;
    if (line->is_started)
        pthread_join(line->thread, NULL);
    tenant_free(line->tenant);
    cleanup_close(&line->requests);
    cleanup_close(&line->news);
    free(line);
}
