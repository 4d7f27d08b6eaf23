/* Creates and frees the state that all the broker's threads share. */
#include "daemon/broker/registry.h"

#include "daemon/broker/bpf_dispatch.h"

struct registry *registry_new(const uint64_t quotas[RESOURCE_COUNT])
{
    struct registry *registry = NEW(struct registry);

    pthread_mutex_init(&registry->lock, NULL);
    registry->quotas = quotas_new(quotas);
    registry->dispatch = dispatch_new();
    return registry;
}

void registry_free(struct registry *registry)
{
    dispatch_free(registry->dispatch);
    quotas_free(registry->quotas);
    free(registry);
}
