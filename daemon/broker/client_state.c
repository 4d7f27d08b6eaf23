/* Creates and frees the broker's record of a client, and sends notifications to its worker. */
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

    struct client_state *client = *result = NEW(struct client_state);
    *client = (struct client_state){.registry = registry,
                                    .peer = *peer,
                                    .notification = notification,
                                    .worker = -1,
                                    .account = account,
                                    .connection = connection,
                                    .queue = {account, .resource = RESOURCE_MEMORY}};
    HOLD(&registry->lock);
    DL_APPEND(registry->clients, client);
    return NULL;
}

static void leave_registry(struct client_state *client)
{
    HOLD(&client->registry->lock);

    DL_DELETE(client->registry->clients, client);
}

void client_state_free(struct client_state *client)
{
    if (!client)
        return;
    leave_registry(client);
    cleanup_close(&client->worker);
    quota_usage_clear(&client->queue);
    /* A private daemon is about to exit, which frees all its maps, and its client is waiting for
     * that. */
    bpf_client_free(client->bpf_client, client->registry->is_shared);
    quota_usage_clear(&client->connection);
    free(client);
}

void client_notify(const struct client_state *client,
                   const struct broker_notification *notification)
{
    send(client->notification, notification, sizeof *notification, MSG_DONTWAIT | MSG_NOSIGNAL);
}
