/* The server's end of the client's Varlink connection: reads calls, and writes replies. */
#include "daemon/worker/rpc_server.h"

#include <errno.h>
#include <event2/buffer.h>
#include <fcntl.h>

#include "base/clock.h"
#include "daemon/worker/control.h"
#include "proto/varlink.h"

#define STALL_LIMIT (10 * SECOND)

enum { UNREAD_REPLIES_MAX = 1 << 20 };

struct rpc_server {
    struct worker *worker;
    call_handler *answer;
    struct source *input, *output, *stall;
    struct varlink_reader reader;
    struct evbuffer *replies;
    source_callback *on_room; /* set while a method is sending many replies */
    void *stream;
    bool sent_all; /* the client has shut down its side */
};

bool rpc_server_has_room(const struct rpc_server *rpc)
{
    return evbuffer_get_length(rpc->replies) < UNREAD_REPLIES_MAX;
}

static void add_message(const struct rpc_server *rpc, json_t *message)
{
    size_t size;
    AUTO_FREE char *bytes = varlink_encode(message, &size);

    json_decref(message);
    evbuffer_add(rpc->replies, bytes, size);
}

/* False if the client has gone. */
static bool write_replies(const struct rpc_server *rpc)
{
    if (evbuffer_get_length(rpc->replies) &&
        evbuffer_write(rpc->replies, source_fd(rpc->output)) < 0 && errno != EAGAIN)
        return false;
    if (evbuffer_get_length(rpc->replies))
        source_start(rpc->output, 0);
    return true;
}

void rpc_server_reply(struct rpc_server *rpc, json_t *parameters, bool continues)
{
    add_message(rpc, json_pack("{sosb}", "parameters", parameters, "continues", continues));
    if (!continues)
        rpc->on_room = NULL;
    source_start(rpc->output, 0);
}

void rpc_server_stream(struct rpc_server *rpc, source_callback *on_room, void *context)
{
    rpc->on_room = on_room;
    rpc->stream = context;
}

/* False if the stream can no longer be understood. */
static bool answer_calls(struct rpc_server *rpc)
{
    while (!rpc->on_room && rpc_server_has_room(rpc)) {
        AUTO(json_decref) json_t *message = NULL;
        AUTO(error_free) struct error *error = varlink_next(&rpc->reader, &message);

        if (error)
            add_message(rpc, varlink_error_reply(error));
        if (!message && varlink_is_midway(&rpc->reader))
            source_start(rpc->stall, STALL_LIMIT);
        if (!message)
            return !error;
        source_pause(rpc->stall);

        json_t *reply = rpc->answer(rpc->worker, message, &rpc->reader.fds);
        if (reply)
            add_message(rpc, reply);
        /* The reply goes out first, so that the client need not wait while threads are resumed. */
        write_replies(rpc);
        control_run(rpc->worker);
    }
    return true;
}

static void on_output(void *context)
{
    struct rpc_server *rpc = context;
    const bool understood = write_replies(rpc) && answer_calls(rpc);

    if (rpc->on_room)
        rpc->on_room(rpc->stream);

    const bool is_idle = !rpc->on_room && !evbuffer_get_length(rpc->replies);
    if (!write_replies(rpc) || !understood || (rpc->sent_all && is_idle))
        loop_quit(rpc->worker->host.loop);
    else if (rpc_server_has_room(rpc) && !rpc->sent_all)
        source_start(rpc->input, 0);
    else
        source_pause(rpc->input);
}

static void on_input(void *context)
{
    struct rpc_server *rpc = context;
    const ssize_t got = varlink_receive(&rpc->reader, source_fd(rpc->input));

    if (got < 0 && errno == EAGAIN)
        return;
    rpc->sent_all = got <= 0;
    /* Input during a stream means that the client has hung up or broken the protocol. Either way,
     * its watch must not stay armed with nobody reading. */
    if (rpc->on_room)
        loop_quit(rpc->worker->host.loop);
    else
        on_output(rpc);
}

static void on_stall(void *context)
{
    const struct rpc_server *rpc = context;
    AUTO(error_free)
    struct error *error = error_new(ERROR_INVALID,
                                    "a message must end, with a NUL byte, within %d "
                                    "seconds of its start",
                                    (int)(STALL_LIMIT / SECOND));

    add_message(rpc, varlink_error_reply(error));
    loop_quit(rpc->worker->host.loop);
}

struct rpc_server *rpc_server_new(struct worker *worker, int socket, call_handler *answer)
{
    struct rpc_server *rpc = NEW(struct rpc_server);
    struct event_base *loop = worker->host.loop;

    *rpc = (struct rpc_server){
        .worker = worker,
        .answer = answer,
        .input = source_readable(loop, socket, on_input, rpc),
        .output = source_writable(loop, fcntl(socket, F_DUPFD_CLOEXEC, 0), on_output, rpc),
        .stall = source_timer(loop, on_stall, rpc),
        .replies = evbuffer_new()};
    varlink_reader_init(&rpc->reader);
    return rpc;
}

void rpc_server_free(struct rpc_server *rpc)
{
    if (rpc->on_room)
        rpc->on_room(rpc->stream);
    write_replies(rpc);
    source_free(rpc->input);
    source_free(rpc->output);
    source_free(rpc->stall);
    varlink_reader_done(&rpc->reader);
    evbuffer_free(rpc->replies);
    free(rpc);
}
