/* x */
#include "daemon/broker/client_state.h"

#include <sys/socket.h>
#include <utlist.h>

#include "daemon/broker/lock.h"

struct error *client_state_new(struct registry *registry, const struct peer *peer, int notification,
                               struct client_state **result)
{
    const struct quota_account account = {peer->is_admin ? NULL : registry->quotas, peer->user};
    struct quota_usage connection = {account, .resource = RESOURCE_CONNECTIONS};

    TRY(quota_usage_set(&connection, 1));

    struct client_state *tenant = *result = NEW(struct client_state);
    *tenant = (struct client_state){.registry = registry,
                                    .peer = *peer,
                                    .notification = notification,
                                    .worker = -1,
                                    .account = account,
                                    .connection = connection,
                                    .queue = {account, .resource = RESOURCE_MEMORY}};
    HOLD(&registry->lock);
    DL_APPEND(registry->tenants, tenant);
    return NULL;
}

static void leave_registry(struct client_state *tenant)
{
    HOLD(&tenant->registry->lock);

    DL_DELETE(tenant->registry->tenants, tenant);
}

void client_state_free(struct client_state *tenant)
{
    if (!tenant)
        return;
    leave_registry(tenant);
    cleanup_close(&tenant->worker);
    quota_usage_clear(&tenant->queue);
    /* A private daemon's client waits for its end, which takes the whole board with it. */
    bpf_client_free(tenant->bpf_client, tenant->registry->is_shared);
    quota_usage_clear(&tenant->connection);
    free(tenant);
}

void client_notify(const struct client_state *tenant,
                   const struct broker_notification *notification)
{
    send(tenant->notification, notification, sizeof *notification, MSG_DONTWAIT | MSG_NOSIGNAL);
}
