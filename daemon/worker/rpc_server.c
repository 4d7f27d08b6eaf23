/* The client's Varlink connection. */
#include "daemon/worker/rpc_server.h"

#include <errno.h>
#include <event2/buffer.h>
#include <fcntl.h>

#include "base/clock.h"
#include "daemon/worker/control.h"
#include "proto/varlink.h"

#define STALL_LIMIT (10 * SECOND)

enum { UNREAD_REPLIES_MAX = 1 << 20 };

struct connection {
    struct worker *worker;
    call_handler *answer;
    struct source *input, *output, *stall;
    struct varlink_reader reader;
    struct evbuffer *replies;
    source_callback *on_room; /* while a method streams */
    void *stream;
    bool sent_all; /* the client has shut down its side */
};

bool connection_has_room(const struct connection *connection)
{
    return evbuffer_get_length(connection->replies) < UNREAD_REPLIES_MAX;
}

static void add_message(const struct connection *connection, json_t *message)
{
    size_t size;
    AUTO_FREE char *bytes = varlink_encode(message, &size);

    json_decref(message);
    evbuffer_add(connection->replies, bytes, size);
}

/* False if the client has gone. */
static bool write_replies(const struct connection *connection)
{
    if (evbuffer_get_length(connection->replies) &&
        evbuffer_write(connection->replies, source_fd(connection->output)) < 0 && errno != EAGAIN)
        return false;
    if (evbuffer_get_length(connection->replies))
        source_start(connection->output, 0);
    return true;
}

void connection_reply(struct connection *connection, json_t *parameters, bool continues)
{
    add_message(connection, json_pack("{sosb}", "parameters", parameters, "continues", continues));
    if (!continues)
        connection->on_room = NULL;
    source_start(connection->output, 0);
}

void connection_stream(struct connection *connection, source_callback *on_room, void *context)
{
    connection->on_room = on_room;
    connection->stream = context;
}

/* False if the stream can no longer be understood. */
static bool answer_calls(struct connection *connection)
{
    while (!connection->on_room && connection_has_room(connection)) {
        AUTO(json_decref) json_t *message = NULL;
        AUTO(error_free) struct error *error = varlink_next(&connection->reader, &message);

        if (error)
            add_message(connection, varlink_error_reply(error));
        if (!message && varlink_is_midway(&connection->reader))
            source_start(connection->stall, STALL_LIMIT);
        if (!message)
            return !error;
        source_pause(connection->stall);

        json_t *reply = connection->answer(connection->worker, message, &connection->reader.fds);
        if (reply)
            add_message(connection, reply);
        /* The client need not wait while threads are being resumed. */
        write_replies(connection);
        control_run(connection->worker);
    }
    return true;
}

static void on_output(void *context)
{
    struct connection *connection = context;
    const bool understood = write_replies(connection) && answer_calls(connection);

    if (connection->on_room)
        connection->on_room(connection->stream);

    const bool is_idle = !connection->on_room && !evbuffer_get_length(connection->replies);
    if (!write_replies(connection) || !understood || (connection->sent_all && is_idle))
        loop_quit(connection->worker->host.loop);
    else if (connection_has_room(connection) && !connection->sent_all)
        source_start(connection->input, 0);
    else
        source_pause(connection->input);
}

static void on_input(void *context)
{
    struct connection *connection = context;
    const ssize_t got = varlink_receive(&connection->reader, source_fd(connection->input));

    if (got < 0 && errno == EAGAIN)
        return;
    connection->sent_all = got <= 0;
    /* A stream that nobody reads must not keep its watch. Nor is there a reason to call ahead. */
    if (connection->on_room)
        loop_quit(connection->worker->host.loop);
    else
        on_output(connection);
}

static void on_stall(void *context)
{
    const struct connection *connection = context;
    AUTO(error_free)
    struct error *error = error_new(ERROR_INVALID,
                                    "a message must end, with a NUL byte, within %d "
                                    "seconds of its start",
                                    (int)(STALL_LIMIT / SECOND));

    add_message(connection, varlink_error_reply(error));
    loop_quit(connection->worker->host.loop);
}

struct connection *connection_new(struct worker *worker, int socket, call_handler *answer)
{
    struct connection *connection = NEW(struct connection);
    struct event_base *loop = worker->host.loop;

    *connection = (struct connection){
        .worker = worker,
        .answer = answer,
        .input = source_readable(loop, socket, on_input, connection),
        .output = source_writable(loop, fcntl(socket, F_DUPFD_CLOEXEC, 0), on_output, connection),
        .stall = source_timer(loop, on_stall, connection),
        .replies = evbuffer_new()};
    varlink_reader_init(&connection->reader);
    return connection;
}

void connection_free(struct connection *connection)
{
    if (connection->on_room)
        connection->on_room(connection->stream);
    write_replies(connection);
    source_free(connection->input);
    source_free(connection->output);
    source_free(connection->stall);
    varlink_reader_done(&connection->reader);
    evbuffer_free(connection->replies);
    free(connection);
}
