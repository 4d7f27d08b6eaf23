/* x */
#pragma once

#include "daemon/broker/client_state.h"

/* A worker tells of its watches, whatever their engine. Nothing but their listing rests on that. */
void registry_note_watch(struct client_state *tenant, const struct broker_request *request);
void registry_note_end(struct client_state *tenant, uint32_t watch);
/* Of one process. */
void registry_forget_watches(struct client_state *tenant, pid_t pid);

/* The pages engine makes some accesses itself, which no slot sees. This has other clients' workers
 * stop that in the process, before `tenant` arms a slot there. */
void registry_announce_slot(const struct client_state *tenant, pid_t pid);

/* Makes a file of struct watch_listing. */
MUST_USE struct error *registry_list(const struct client_state *viewer, int *file);
MUST_USE struct error *registry_remove(const struct client_state *viewer, uint64_t id);
/* Which other clients hold slots that the process's threads would need. Empty if none do. */
void registry_name_holders(const struct client_state *viewer, pid_t pid, char *result, size_t size);
