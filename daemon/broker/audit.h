/* The journal's record of who watched what. A private daemon keeps none. */
#pragma once

#include "daemon/ipc/broker_request.h"

struct client_state;

/* `refusal` may be NULL. */
void audit_attach(const struct client_state *tenant, pid_t pid, const struct error *refusal);
void audit_watch(struct client_state *tenant, const struct watch_listing *watch);
void audit_removal(const struct client_state *tenant, uint64_t id);
