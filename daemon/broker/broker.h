/* The privileged process: accepts clients, has a worker started for each, and serves the workers.
 */
#pragma once

#include "daemon/broker/quota.h"
#include "daemon/broker/spawner.h"

struct broker_settings {
    worker_function *worker;
    uint64_t quotas[RESOURCE_COUNT];
    uint64_t idle_limit; /* how long it stays without a client, in ns; 0 for ever */
};

/* Serves `socket`, which it takes over, until SIGTERM or SIGINT if it is listening, and otherwise
 * as the one client. Each worker has let its targets go before this returns. */
MUST_USE struct error *broker_run(int socket, const struct broker_settings *settings);
