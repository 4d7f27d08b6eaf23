/* x */
#pragma once

#include "daemon/broker/client_state.h"

/* A worker tells of its watches, whatever their engine. Nothing but their listing rests on that. */
void watch_list_add(struct client_state *client, const struct broker_request *request);
void watch_list_drop(struct client_state *client, uint32_t watch);
/* Of one process. */
void watch_list_drop_process(struct client_state *client, pid_t pid);

/* The pages engine makes some accesses itself, which no slot sees. This has other clients' workers
 * stop that in the process, before `client` arms a slot there. */
void watch_list_announce_slot(const struct client_state *client, pid_t pid);

/* Makes a file of struct watch_listing. */
MUST_USE struct error *watch_list_export(const struct client_state *viewer, int *file);
MUST_USE struct error *watch_list_request_removal(const struct client_state *viewer, uint64_t id);
/* Which other clients hold slots that the process's threads would need. Empty if none do. */
void watch_list_name_holders(const struct client_state *viewer, pid_t pid, char *result,
                             size_t size);
