/* Adds up what each user holds of the daemon's resources, and enforces the limits. */
#include "daemon/broker/quota.h"

#include <inttypes.h>
#include <uthash.h>

#include "daemon/broker/lock.h"

struct account {
    uid_t user;
    uint64_t used[RESOURCE_COUNT];
    UT_hash_handle hh;
};

struct quotas {
    pthread_mutex_t lock;
    uint64_t limits[RESOURCE_COUNT];
    struct account *accounts; /* only of users who hold something */
};

static const struct {
    const char *unit, *remedy, *option;
} resources[RESOURCE_COUNT] = {
    [RESOURCE_CONNECTIONS] = {"connections", "end some clients", "connections"},
    [RESOURCE_SLOTS] = {"slots", "remove some watches", "slots"},
    [RESOURCE_DESCRIPTORS] = {"descriptors (up to two for each slot in each thread)",
                              "remove some watches", "descriptors"},
    [RESOURCE_MEMORY] = {"MiB of buffers", "end some clients", "memory"},
};

struct quotas *quotas_new(const uint64_t limits[RESOURCE_COUNT])
{
    struct quotas *quotas = NEW(struct quotas);

    pthread_mutex_init(&quotas->lock, NULL);
    memcpy(quotas->limits, limits, sizeof quotas->limits);
    return quotas;
}

void quotas_free(struct quotas *quotas)
{
    free(quotas);
}

static bool try_change(struct quotas *quotas, const struct quota_usage *usage, uint64_t amount)
{
    HOLD(&quotas->lock);
    struct account *account;

    HASH_FIND(hh, quotas->accounts, &usage->account.user, sizeof(uid_t), account);
    const uint64_t others = account ? account->used[usage->resource] - usage->amount : 0;
    if (amount > quotas->limits[usage->resource] - others)
        return false;
    if (!account) {
        account = NEW(struct account);
        account->user = usage->account.user;
        HASH_ADD(hh, quotas->accounts, user, sizeof(uid_t), account);
    }
    account->used[usage->resource] = others + amount;
    if (!memcmp(account->used, (uint64_t[RESOURCE_COUNT]){0}, sizeof account->used)) {
        HASH_DEL(quotas->accounts, account);
        free(account);
    }
    return true;
}

struct error *quota_usage_set(struct quota_usage *usage, uint64_t amount)
{
    struct quotas *quotas = usage->account.quotas;
    const enum resource resource = usage->resource;

    if (quotas && amount != usage->amount && !try_change(quotas, usage, amount))
        return error_new(ERROR_DENIED,
                         "a user's quota is %" PRIu64 " %s, and yours is used up: %s, or start "
                         "the daemon with a higher --max-%s",
                         quotas->limits[resource], resources[resource].unit,
                         resources[resource].remedy, resources[resource].option);
    usage->amount = amount;
    return NULL;
}

void quota_usage_clear(struct quota_usage *usage)
{
    error_free(quota_usage_set(usage, 0));
}
