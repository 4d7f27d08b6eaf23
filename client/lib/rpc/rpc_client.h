/* The two sockets to a daemon: Varlink calls on one, binary events on the other. */
#pragma once

#include "proto/varlink.h"

struct connection;

/* Uses `socket`, or else DEBUGD_SOCKET, and fails if nobody answers there. With neither, uses the
 * system's daemon if it may, and otherwise starts a private one that ends with the connection. */
MUST_USE struct error *connection_open(const char *socket, struct connection **connection);
void connection_free(struct connection *connection);
DEFINE_CLEANUP(struct connection *, connection_free)

/* The process that does our tracing, as the daemon numbers it. */
pid_t connection_worker(const struct connection *connection);
/* Once the connection has broken. A dying worker closes it before it closes its slots. */
void connection_await_worker(const struct connection *connection);
bool connection_is_private(const struct connection *connection);
/* True once the daemon has gone, or has sent what cannot be read. */
bool connection_is_broken(const struct connection *connection);

/* Calls a method of io.debugd and waits for its reply. Takes over `parameters`. `fds` and `reply`
 * may be NULL; the caller owns `*reply`, the reply's parameters. */
MUST_USE struct error *connection_call(struct connection *connection, const char *method,
                                       json_t *parameters, const struct fd_list *fds,
                                       json_t **reply);

struct chore {
    void (*run)(void *context); /* it makes no call */
    void *context;
};

/* Work to do during the next call, if its reply is slow to come. */
void connection_set_chore(struct connection *connection, struct chore chore);

/* As connection_call, with no reply, so only a lost daemon is an error. */
MUST_USE struct error *connection_tell(struct connection *connection, const char *method,
                                       json_t *parameters);

/* Readable when connection_receive has something to take. */
int connection_events_fd(const struct connection *connection);
/* Takes in what has come, without waiting. Earlier events are no longer valid after it. */
MUST_USE struct error *connection_receive(struct connection *connection);
/* Sets `*event` to the next whole, valid record that was taken in, or to NULL. */
MUST_USE struct error *connection_next_event(struct connection *connection,
                                             const struct event **event);
