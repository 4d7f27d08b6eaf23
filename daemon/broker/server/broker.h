/* The broker is the daemon's privileged process. It accepts clients, starts a worker for each, and
 * opens perf events and BPF maps for the workers. */
#pragma once

#include "daemon/broker/quota.h"
#include "daemon/broker/server/spawner.h"

struct broker_settings {
    worker_function *worker;
    uint64_t quotas[RESOURCE_COUNT];
    uint64_t idle_limit; /* ns without a client before it exits; 0 for never */
    bool preloads_bpf;   /* for a private daemon, whose client is about to need it */
};

/* Takes ownership of `socket`. A listening socket is served until SIGTERM or SIGINT. A connected
 * one is the only client, and is served until it leaves. Every worker has detached from its targets
 * before this returns. */
MUST_USE struct error *broker_run(int socket, const struct broker_settings *settings);
