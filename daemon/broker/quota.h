/* Limits what each user may hold of the daemon's resources. Exceeding a quota is an ordinary
 * error. */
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

/* The result is thread-safe, and must outlive every account. */
struct quotas *quotas_new(const uint64_t limits[RESOURCE_COUNT]);
void quotas_free(struct quotas *quotas);
DEFINE_CLEANUP(struct quotas *, quotas_free)

/* Says whose quota is used. */
struct quota_account {
    struct quotas *quotas; /* NULL for a user without limits */
    uid_t user;
};

/* How much of one resource a single object holds. Its owner clears it before freeing the object. */
struct quota_usage {
    struct quota_account account;
    enum resource resource;
    uint64_t amount;
};

/* Changes the amount. If that would exceed the quota, it fails and changes nothing. */
MUST_USE struct error *quota_usage_set(struct quota_usage *usage, uint64_t amount);
void quota_usage_clear(struct quota_usage *usage);
