/* The two sockets to a daemon: Varlink calls on one, binary events on the other. */
#pragma once

#include "proto/varlink.h"

struct rpc_client;

/* Uses `socket`, or else DEBUGD_SOCKET, and fails if nobody answers there. With neither, uses the
 * system's daemon if it may, and otherwise starts a private one that ends with the connection. */
MUST_USE struct error *rpc_client_open(const char *socket, struct rpc_client **rpc);
void rpc_client_free(struct rpc_client *rpc);
DEFINE_CLEANUP(struct rpc_client *, rpc_client_free)

/* The process that does our tracing, as the daemon numbers it. */
pid_t rpc_client_worker(const struct rpc_client *rpc);
/* Once the connection has broken. A dying worker closes it before it closes its slots. */
void rpc_client_await_worker(const struct rpc_client *rpc);
bool rpc_client_is_private(const struct rpc_client *rpc);
/* True once the daemon has gone, or has sent what cannot be read. */
bool rpc_client_is_broken(const struct rpc_client *rpc);

/* Calls a method of io.debugd and waits for its reply. Takes over `parameters`. `fds` and `reply`
 * may be NULL; the caller owns `*reply`, the reply's parameters. */
MUST_USE struct error *rpc_client_call(struct rpc_client *rpc, const char *method,
                                       json_t *parameters, const struct fd_list *fds,
                                       json_t **reply);

struct idle_task {
    void (*run)(void *context); /* it makes no call */
    void *context;
};

/* Work to do during the next call, if its reply is slow to come. */
void rpc_client_set_idle_task(struct rpc_client *rpc, struct idle_task idle_task);

/* As rpc_client_call, with no reply, so only a lost daemon is an error. */
MUST_USE struct error *rpc_client_tell(struct rpc_client *rpc, const char *method,
                                       json_t *parameters);

/* Readable when rpc_client_receive has something to take. */
int rpc_client_events_fd(const struct rpc_client *rpc);
/* Takes in what has come, without waiting. Earlier events are no longer valid after it. */
MUST_USE struct error *rpc_client_receive(struct rpc_client *rpc);
/* Sets `*event` to the next whole, valid record that was taken in, or to NULL. */
MUST_USE struct error *rpc_client_next_event(struct rpc_client *rpc, const struct event **event);
