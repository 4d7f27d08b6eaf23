/* Creates and frees the state that all the broker's threads share. */
#include "daemon/broker/registry.h"

#include "daemon/broker/bpf_dispatch.h"
#include "daemon/broker/kernel_traps.h"

struct registry *registry_new(const uint64_t quotas[RESOURCE_COUNT])
{
    struct registry *registry = NEW(struct registry);

    pthread_mutex_init(&registry->lock, NULL);
    registry->quotas = quotas_new(quotas);
    registry->dispatch = dispatch_new();
    registry->kernel_traps = kernel_traps_new();
    return registry;
}

void registry_free(struct registry *registry)
{
    dispatch_free(registry->dispatch);
    kernel_traps_free(registry->kernel_traps);
    quotas_free(registry->quotas);
    free(registry);
}
