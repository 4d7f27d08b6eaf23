/* The client's Varlink connection: reads calls, runs their methods, and writes the replies. */
#pragma once

#include "daemon/worker/worker.h"
#include "proto/json.h"

/* Takes over the socket. The worker's loop ends with the connection. */
struct connection *connection_new(struct worker *worker, int socket);
void connection_free(struct connection *connection);

/* For a streaming method. No further call is read until the last reply. */
void connection_stream(struct connection *connection, source_callback *on_room, void *context);
bool connection_has_room(const struct connection *connection);
/* Takes over `parameters`. */
void connection_reply(struct connection *connection, json_t *parameters, bool continues);
