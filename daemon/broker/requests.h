/* x */
#pragma once

#include "daemon/broker/client_state.h"

/* Nothing in the request is trusted. False if it takes no reply. The caller closes `received`, and
 * `passed` once it has sent them. */
bool requests_serve(struct client_state *client, const struct broker_request *request,
                    const struct fd_list *received, struct broker_reply *reply,
                    struct fd_list *passed);

/* Call when the worker has gone. It frees the client's slots and watches, and then continues any
 * process that the worker may have left stopped. */
void requests_undo_all(struct client_state *client);
