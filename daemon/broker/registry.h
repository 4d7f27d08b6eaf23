/* What the broker's threads have in common: every client, its watches, and every slot. */
#pragma once

#include <pthread.h>

#include "daemon/broker/quota.h"
#include "daemon/ipc/broker_request.h"

struct client_state;

struct registry {
    /* Guards the lists here and those that hang from them. Nothing slow is done under it. */
    pthread_mutex_t lock;
    struct client_state *clients;
    struct slot_pool *pools; /* by pid */
    uint64_t last_watch, last_slot;

    struct quotas *quotas;
    struct bpf_dispatch *dispatch;
    pid_t spawner;
    bool is_shared; /* it is no private daemon */
};

struct registry *registry_new(const uint64_t quotas[RESOURCE_COUNT]);
/* Every tenant has gone by then. */
void registry_free(struct registry *registry);
DEFINE_CLEANUP(struct registry *, registry_free)
