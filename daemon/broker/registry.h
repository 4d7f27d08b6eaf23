/* What the broker's threads have in common: every client, its watches, and every slot. */
#pragma once

#include <pthread.h>

#include "daemon/broker/quota.h"
#include "daemon/ipc/broker_request.h"

struct client_state;

struct registry {
    /* Guards the lists here and those that hang from them. Nothing slow is done under it. */
    pthread_mutex_t lock;
    struct client_state *tenants;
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

/* A worker tells of its watches, whatever their engine. Nothing but their listing rests on that. */
void registry_note_watch(struct client_state *tenant, const struct broker_request *request);
void registry_note_end(struct client_state *tenant, uint32_t watch);
/* Of one process. */
void registry_forget_watches(struct client_state *tenant, pid_t pid);

/* The pages engine makes some accesses itself, which no slot sees. This has other clients' workers
 * stop that in the process, before `tenant` arms a slot there. */
void registry_announce_slot(const struct client_state *tenant, pid_t pid);

/* Makes a file of struct watch_listing. */
MUST_USE struct error *registry_list(const struct client_state *viewer, int *file);
MUST_USE struct error *registry_remove(const struct client_state *viewer, uint64_t id);
/* Which other clients hold slots that the process's threads would need. Empty if none do. */
void registry_name_holders(const struct client_state *viewer, pid_t pid, char *result, size_t size);
