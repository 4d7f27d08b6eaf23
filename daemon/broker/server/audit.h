/* Writes to the systemd journal who watched what. A private daemon writes nothing. */
#pragma once

#include "daemon/ipc/broker_request.h"

struct client_state;

/* `refusal` is NULL if the client was allowed to attach. */
void audit_attach(const struct client_state *client, pid_t pid, const struct error *refusal);
void audit_watch(struct client_state *client, const struct watch_listing *watch);
void audit_removal(const struct client_state *client, uint64_t id);
