/* What the broker's threads have in common: every client, its watches, and every slot. */
#pragma once

#include <pthread.h>

#include "daemon/broker/quota.h"
#include "daemon/ipc/broker_request.h"

struct tenant;

struct ledger {
    /* Guards the lists here and those that hang from them. Nothing slow is done under it. */
    pthread_mutex_t lock;
    struct tenant *tenants;
    struct bank *banks; /* by pid */
    uint64_t last_watch, last_slot;

    struct quotas *quotas;
    struct board *board;
    pid_t spawner;
    bool is_shared; /* it is no private daemon */
};

struct ledger *ledger_new(const uint64_t quotas[RESOURCE_COUNT]);
/* Every tenant has gone by then. */
void ledger_free(struct ledger *ledger);
DEFINE_CLEANUP(struct ledger *, ledger_free)

/* A worker tells of its watches, whatever their engine. Nothing but their listing rests on that. */
void ledger_note_watch(struct tenant *tenant, const struct broker_request *request);
void ledger_note_end(struct tenant *tenant, uint32_t watch);
/* Of one process. */
void ledger_forget_watches(struct tenant *tenant, pid_t pid);

/* The pages engine makes some accesses itself, which no slot sees. This has other clients' workers
 * stop that in the process, before `tenant` arms a slot there. */
void ledger_announce_slot(const struct tenant *tenant, pid_t pid);

/* Makes a file of struct watch_listing. */
MUST_USE struct error *ledger_list(const struct tenant *viewer, int *file);
MUST_USE struct error *ledger_remove(const struct tenant *viewer, uint64_t id);
/* Which other clients hold slots that the process's threads would need. Empty if none do. */
void ledger_name_holders(const struct tenant *viewer, pid_t pid, char *result, size_t size);
