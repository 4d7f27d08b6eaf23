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

struct quota_account {
    struct quotas *quotas; /* NULL for one without limits */
    uid_t user;
};

/* An amount that one object holds. */
struct quota_usage {
    struct quota_account account;
    enum resource resource;
    uint64_t amount;
};

/* A failure leaves the amount as it was. */
MUST_USE struct error *quota_usage_set(struct quota_usage *usage, uint64_t amount);
void quota_usage_clear(struct quota_usage *usage);
