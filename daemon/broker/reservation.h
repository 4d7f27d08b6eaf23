/* A reservation holds the slots of one probe on the bpf engine. It may share some with other
 * probes. */
#pragma once

#include "daemon/broker/client_state.h"

struct reservation {
    uint32_t probe;
    const struct client_state *client;
    const struct authorized_target *target;
    enum sharing sharing;
    UT_array *subscribers; /* pointers */
    struct quota_usage usage;
    uint64_t count;   /* traps in the slots that it has given up */
    bool was_refused; /* the BPF program found that the client may no longer trace the process */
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

/* For the reservation of a uprobe: see uprobe_pin. */
MUST_USE struct error *reservation_pin_uprobe(struct reservation *reservation,
                                              const struct broker_request *request);

/* Gives up the extra slots by which a read watch sees the kernel's accesses. */
void reservation_free_spare_slots(struct reservation *reservation);
/* Gives up all its slots, and frees it. Returns how many traps the kernel counted in them. */
uint64_t reservation_free(struct reservation *reservation);
