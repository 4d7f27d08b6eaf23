/* Finds and runs the handler of a Varlink call. */
#pragma once

#include "daemon/worker/worker.h"
#include "proto/json.h"

/* Returns the whole reply, which the caller owns, or NULL if there is none to send now. A method
 * that takes descriptors takes all that are in `fds`. */
json_t *rpc_dispatch(struct worker *worker, json_t *message, struct fd_list *fds);
