/* Finds and runs a call's method. */
#pragma once

#include "daemon/worker/worker.h"
#include "proto/json.h"

/* The whole reply; NULL if there is none, or none yet. A method that takes descriptors takes all
 * that have come so far. */
json_t *rpc_dispatch(struct worker *worker, json_t *message, struct fd_list *fds);
