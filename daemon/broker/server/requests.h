/* Serves the requests that a worker sends to the broker. */
#pragma once

#include "daemon/broker/client_state.h"

/* Carries out one request, trusting nothing in it. Returns false if it is of a kind that gets no
 * reply. The caller closes `received`, and closes `passed` once it has sent them with the reply. */
bool requests_serve(struct client_state *client, const struct broker_request *request,
                    const struct fd_list *received, struct broker_reply *reply,
                    struct fd_list *passed);

/* Call when the worker has gone. It frees the client's slots and watches, and then continues any
 * process that the worker may have left stopped. */
void requests_undo_all(struct client_state *client);
