/* Writes to the systemd journal who attached to what, and who watched what. */
#include "daemon/broker/server/audit.h"

#include <fcntl.h>
#include <inttypes.h>
#include <syslog.h>

#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>

#include "base/proc.h"
#include "base/text.h"
#include "daemon/broker/client_state.h"
#include "proto/json.h"

/* The fields that every journal entry has. */
#define ENTRY(client, priority, action)                                                            \
    "PRIORITY=%d", priority, "SYSLOG_IDENTIFIER=debugd", "DEBUGD_ACTION=%s", action,               \
        "DEBUGD_CLIENT_UID=%u", (client)->peer.user, "DEBUGD_CLIENT_PID=%d", (client)->peer.pid

static char *name_target(pid_t pid)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/status", pid);
    AUTO_FREE char *name = proc_field(AT_FDCWD, path, "Name"), *shown = text_printable(name ?: "");

    return pid == WHOLE_MACHINE ? xstrdup("the whole machine")
                                : xasprintf("process %d \"%s\"", pid, shown);
}

void audit_attach(const struct client_state *client, pid_t pid, const struct error *refusal)
{
    if (!client->registry->is_shared)
        return;

    AUTO_FREE char *target = name_target(pid);
    if (refusal)
        sd_journal_send("MESSAGE=user %u (pid %d) was refused: %s", client->peer.user,
                        client->peer.pid, refusal->message, ENTRY(client, LOG_NOTICE, "refuse"),
                        NULL);
    else
        sd_journal_send("MESSAGE=user %u (pid %d) attached to %s", client->peer.user,
                        client->peer.pid, target, "DEBUGD_PID=%d", pid,
                        ENTRY(client, LOG_INFO, "attach"), NULL);
}

/* A debugger removes its watches at each stop and adds them again, which would flood the
 * journal. */
static bool was_recorded(struct client_state *client, const struct watch_listing *watch)
{
    const struct audited_watch key = {watch->address, watch->size, watch->pid, watch->access};

    for (size_t i = 0; i < MIN(client->audited_count, COUNT_OF(client->audited)); i++)
        if (!memcmp(&client->audited[i], &key, sizeof key))
            return true;
    client->audited[client->audited_count++ % COUNT_OF(client->audited)] = key;
    return false;
}

void audit_watch(struct client_state *client, const struct watch_listing *watch)
{
    if (!client->registry->is_shared || was_recorded(client, watch))
        return;

    AUTO_FREE char *target = name_target(watch->pid), *label = text_printable(watch->label);
    sd_journal_send("MESSAGE=user %u (pid %d) watches %s%sat %#" PRIx64 " (%s) in %s", watch->user,
                    watch->client, label, *label ? " " : "", watch->address,
                    access_names[watch->access], target, "DEBUGD_PID=%d", watch->pid,
                    "DEBUGD_ID=%" PRIu64, watch->id, "DEBUGD_WATCH=%s", label,
                    "DEBUGD_ADDRESS=%#" PRIx64, watch->address, "DEBUGD_SIZE=%" PRIu64, watch->size,
                    "DEBUGD_ACCESS=%s", access_names[watch->access], "DEBUGD_ENGINE=%s",
                    engine_names[watch->engine], ENTRY(client, LOG_INFO, "watch"), NULL);
}

void audit_removal(const struct client_state *client, uint64_t id)
{
    if (client->registry->is_shared)
        sd_journal_send("MESSAGE=user %u (pid %d) removed watch %" PRIu64, client->peer.user,
                        client->peer.pid, id, "DEBUGD_ID=%" PRIu64, id,
                        ENTRY(client, LOG_INFO, "remove"), NULL);
}
