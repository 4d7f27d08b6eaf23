/* A connection to a daemon. It has two sockets: one for Varlink calls, and one for binary
 * events. */
#pragma once

#include "proto/varlink.h"

struct rpc_client;

/* Connects to `socket`, or else to $DEBUGD_SOCKET, and fails if nobody answers there. With neither,
 * it uses the system daemon if that accepts us, and otherwise starts a private one that ends with
 * the connection. With `expects_bpf`, that starts to load its BPF programs at once. The caller
 * frees `*rpc`. */
MUST_USE struct error *rpc_client_open(const char *socket, bool expects_bpf,
                                       struct rpc_client **rpc);
void rpc_client_free(struct rpc_client *rpc);
/* Closes the connection, so that a private daemon can end while the caller frees other things.
 * Accepts NULL. Only rpc_client_free may follow. */
void rpc_client_hang_up(struct rpc_client *rpc);
DEFINE_CLEANUP(struct rpc_client *, rpc_client_free)

/* The pid of the worker that traces for us, in the daemon's pid namespace. */
pid_t rpc_client_worker(const struct rpc_client *rpc);
/* Waits up to two seconds for the worker to exit. Call it once the connection has broken: a dying
 * worker closes its socket before it releases its hardware slots. */
void rpc_client_await_worker(const struct rpc_client *rpc);
bool rpc_client_is_private(const struct rpc_client *rpc);
/* True once the daemon has gone, or has sent a malformed event. */
bool rpc_client_is_broken(const struct rpc_client *rpc);

/* Calls a method of io.debugd and waits for the reply. Takes ownership of `parameters`. `fds` and
 * `reply` may be NULL. `*reply` gets the reply's parameters, which the caller releases. */
MUST_USE struct error *rpc_client_call(struct rpc_client *rpc, const char *method,
                                       json_t *parameters, const struct fd_list *fds,
                                       json_t **reply);

struct idle_task {
    void (*run)(void *context); /* must not call the daemon */
    void *context;
};

/* Sets work to run once, during the next call, if its reply takes more than a few milliseconds. */
void rpc_client_set_idle_task(struct rpc_client *rpc, struct idle_task idle_task);

/* Like rpc_client_call, but asks for no reply. It fails only if the daemon has gone. */
MUST_USE struct error *rpc_client_tell(struct rpc_client *rpc, const char *method,
                                       json_t *parameters);

/* The descriptor to poll. It is readable when rpc_client_receive has something to read. */
int rpc_client_events_fd(const struct rpc_client *rpc);
/* Reads what has arrived into the buffer, without waiting. Pointers to earlier events become
 * invalid. */
MUST_USE struct error *rpc_client_receive(struct rpc_client *rpc);
/* Sets `*event` to the next complete record in the buffer, which has been validated, or to NULL. */
MUST_USE struct error *rpc_client_next_event(struct rpc_client *rpc, const struct event **event);
