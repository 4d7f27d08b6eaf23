/* The registry is the state that all the broker's threads share: every client, every slot pool, the
 * quotas and the BPF programs. */
#pragma once

#include <pthread.h>

#include "daemon/broker/quota.h"
#include "daemon/ipc/broker_request.h"

struct client_state;

struct registry {
    /* Guards the two lists below, each client's watches, and each pool's slots and subscribers.
     * Nothing slow is done while it is held. */
    pthread_mutex_t lock;
    struct client_state *clients;
    struct slot_pool *pools; /* by pid */
    uint64_t last_watch, last_slot;

    struct quotas *quotas;
    struct bpf_dispatch *dispatch;
    struct kernel_traps *kernel_traps;
    pid_t spawner;
    bool is_shared; /* false in a private daemon */
};

struct registry *registry_new(const uint64_t quotas[RESOURCE_COUNT]);
/* Every client must have been freed first. */
void registry_free(struct registry *registry);
DEFINE_CLEANUP(struct registry *, registry_free)
