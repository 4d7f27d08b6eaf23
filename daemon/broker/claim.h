/* An entry in the ledger: the perf events that feed one BPF probe. */
#pragma once

#include <uthash.h>

#include "daemon/broker/grant.h"
#include "daemon/broker/perf.h"
#include "daemon/broker/request.h"

struct claim {
    uint32_t probe;
    pid_t pid;
    UT_array *events;
    UT_array *kernel_events; /* spare slots, which see the kernel write what a read watch covers */
    uint64_t shed_count;
    UT_hash_handle hh;
};

/* Arms every thread that the request names, without stopping any. ERROR_AGAIN means that threads
 * were being made meanwhile; ask again with ARM_MARKED. A failure leaves nothing armed. */
MUST_USE struct error *claim_slots(const struct grant *grant, const struct broker_request *request,
                                   int program, struct claim **claim);
MUST_USE struct error *claim_uprobe(const struct grant *grant, const struct broker_request *request,
                                    int program, struct claim **claim);

void claim_shed(struct claim *claim);
/* Returns how many traps the kernel counted. */
uint64_t claim_free(struct claim *claim);
