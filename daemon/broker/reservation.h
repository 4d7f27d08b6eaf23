/* The slots that feed one BPF probe: its own, or shares in those that others opened. */
#pragma once

#include "daemon/broker/client_state.h"

struct claim {
    uint32_t probe;
    const struct tenant *tenant;
    const struct grant *grant;
    enum sharing sharing;
    UT_array *listeners; /* pointers */
    struct charge charge;
    uint64_t count;   /* of the traps in the slots that it has left */
    bool was_refused; /* by the BPF program: the process is no longer the client's to see */
    UT_hash_handle hh;
};

/* Arms every thread that the request names, without stopping any. ERROR_AGAIN means that threads
 * were being created meanwhile: ask again. A failure leaves nothing armed. */
MUST_USE struct error *claim_slots(const struct tenant *tenant, const struct grant *grant,
                                   const struct broker_request *request, struct claim **claim);
MUST_USE struct error *claim_uprobe(const struct tenant *tenant, const struct grant *grant,
                                    const struct broker_request *request, struct claim **claim);

/* Leaves the spare slots, which see the kernel write what a read watch covers. */
void claim_shed(struct claim *claim);
/* Returns how many traps the kernel counted. */
uint64_t claim_free(struct claim *claim);
