/* What each user holds of the daemon. Going past a quota is an ordinary result. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/memory.h"

enum resource {
    RESOURCE_CONNECTIONS,
    RESOURCE_SLOTS,       /* one for each slot of each watch, shared or not */
    RESOURCE_DESCRIPTORS, /* the broker's: mostly one or two for each slot in each thread */
    RESOURCE_MEMORY,      /* in MiB: BPF rings and tables, and queued events */
    RESOURCE_COUNT,
};

struct quotas;

/* Any thread may use it. */
struct quotas *quotas_new(const uint64_t limits[RESOURCE_COUNT]);
void quotas_free(struct quotas *quotas);
DEFINE_CLEANUP(struct quotas *, quotas_free)

struct payer {
    struct quotas *quotas; /* NULL for one without limits */
    uid_t user;
};

/* An amount that one object holds. */
struct charge {
    struct payer payer;
    enum resource resource;
    uint64_t amount;
};

/* A failure leaves the amount as it was. */
MUST_USE struct error *charge_set(struct charge *charge, uint64_t amount);
void charge_clear(struct charge *charge);
