/* The server's end of the client's Varlink connection: reads calls, and writes replies. */
#pragma once

#include "daemon/worker/worker.h"
#include "proto/json.h"

/* Answers one call. It may take descriptors from `fds`. The caller owns the reply, which is NULL if
 * there is none to send now. */
typedef json_t *call_handler(struct worker *worker, json_t *message, struct fd_list *fds);

/* Takes over the socket. The worker's loop quits when the client hangs up. */
struct rpc_server *rpc_server_new(struct worker *worker, int socket, call_handler *answer);
/* Writes what it can of the remaining replies, and closes the socket. */
void rpc_server_free(struct rpc_server *rpc);

/* For a method with many replies. No further call is read until its last reply, and `on_room` is
 * called whenever there may be room for more. */
void rpc_server_stream(struct rpc_server *rpc, source_callback *on_room, void *context);
/* Whether the client has read enough for another reply to be added. */
bool rpc_server_has_room(const struct rpc_server *rpc);
/* Adds one reply of such a method, and takes over `parameters`. */
void rpc_server_reply(struct rpc_server *rpc, json_t *parameters, bool continues);
