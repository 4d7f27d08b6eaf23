/* Keeps the list of all clients' watches, for `debugdctl list`, `slots` and `remove`. */
#pragma once

#include "daemon/broker/client_state.h"

/* Workers report their watches, on whatever engine, through these. The reports are used only for
 * listing and notifying, never to grant access. */
void watch_list_add(struct client_state *client, const struct broker_request *request);
void watch_list_drop(struct client_state *client, uint32_t watch);
/* Drops all the client's watches in one process. */
void watch_list_drop_process(struct client_state *client, pid_t pid);

/* Call before `client` arms a slot in the process. The pages engine emulates some accesses, which
 * no slot would see, so this asks other clients' workers to stop emulating, and waits briefly. */
void watch_list_announce_slot(const struct client_state *client, pid_t pid);

/* Writes the watches that `viewer` may know of to a new memory file, as an array of struct
 * watch_listing. The caller closes `*file`. */
MUST_USE struct error *watch_list_export(const struct client_state *viewer, int *file);
/* Asks the worker that owns watch `id` to end it, and waits a few seconds for that. */
MUST_USE struct error *watch_list_request_removal(const struct client_state *viewer, uint64_t id);
/* Writes to `result` a text that names the other clients which hold slots in the process's threads.
 * It is empty if there are none. */
void watch_list_name_holders(const struct client_state *viewer, pid_t pid, char *result,
                             size_t size);
