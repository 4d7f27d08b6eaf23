/* The broker's side of the RISC-V kernel module. Each client has a descriptor of its own, which its
 * worker shares. Only the broker can say through it what is watched. */
#pragma once

#include "daemon/broker/authorized_target.h"
#include "daemon/broker/client_state.h"
#include "daemon/ipc/broker_request.h"

/* Sets `*device` to the client's descriptor, which the first call opens. The client keeps it. */
MUST_USE struct error *sdtrig_client_open(struct client_state *client, int *device);
/* Gives that descriptor its table and its ring. */
MUST_USE struct error *sdtrig_client_load(struct client_state *client, uint64_t *ring_size);
/* Accepts NULL. */
void sdtrig_client_free(struct sdtrig_client *sdtrig);

MUST_USE struct error *sdtrig_client_arm(struct client_state *client,
                                         const struct authorized_target *target,
                                         const struct broker_request *request);
void sdtrig_client_disarm(struct sdtrig_client *sdtrig, uint32_t probe);
void sdtrig_client_disarm_all(struct sdtrig_client *sdtrig, const struct authorized_target *target);

/* Sets `*file` to a new file of struct hart_listing, which is empty if the module cannot be used.
 */
MUST_USE struct error *sdtrig_client_list_harts(struct client_state *client, int *file);
