/* The slots that feed one BPF probe: its own, or shares in those that others opened. */
#pragma once

#include "daemon/broker/client_state.h"

struct reservation {
    uint32_t probe;
    const struct client_state *client;
    const struct authorized_target *target;
    enum sharing sharing;
    UT_array *subscribers; /* pointers */
    struct quota_usage usage;
    uint64_t count;   /* of the traps in the slots that it has left */
    bool was_refused; /* by the BPF program: the process is no longer the client's to see */
    UT_hash_handle hh;
};

/* Arms every thread that the request names, without stopping any. ERROR_AGAIN means that threads
 * were being created meanwhile: ask again. A failure leaves nothing armed. */
MUST_USE struct error *reserve_slots(const struct client_state *client,
                                     const struct authorized_target *target,
                                     const struct broker_request *request,
                                     struct reservation **reservation);
MUST_USE struct error *reserve_uprobe(const struct client_state *client,
                                      const struct authorized_target *target,
                                      const struct broker_request *request,
                                      struct reservation **reservation);

/* Leaves the spare slots, which see the kernel write what a read watch covers. */
void reservation_free_spare_slots(struct reservation *reservation);
/* Returns how many traps the kernel counted. */
uint64_t reservation_free(struct reservation *reservation);
