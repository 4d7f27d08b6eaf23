/* All that the broker holds for one worker, and the requests that change it. */
#pragma once

#include "daemon/broker/slot_pool.h"
#include "daemon/broker/bpf_dispatch.h"
#include "daemon/broker/registry.h"
#include "daemon/broker/peer.h"

struct audited {
    uint64_t address, size;
    int32_t pid;
    uint32_t access;
};

struct tenant {
    /* Other threads read these, under the ledger's lock. */
    struct ledger *ledger;
    struct peer peer;
    int news;
    struct note *notes; /* by the worker's number for the watch */
    struct tenant *prev, *next;

    int worker; /* its pidfd */
    struct payer payer;
    struct charge connection, queue;
    struct grant *grants; /* by pid */
    struct claim *claims; /* by probe */
    struct seat *seat;
    struct audited audited[16]; /* the latest entries in the journal */
    size_t audited_count;
};

/* `news` stays the caller's. */
MUST_USE struct error *tenant_new(struct ledger *ledger, const struct peer *peer, int news,
                                  struct tenant **tenant);
/* Frees the slots, then continues any process that the worker may have left stopped. */
void tenant_free(struct tenant *tenant);

/* Nothing in the request is trusted. False if it takes no reply. The caller closes `received`, and
 * `passed` once it has sent them. */
bool tenant_serve(struct tenant *tenant, const struct broker_request *request,
                  const struct fd_list *received, struct broker_reply *reply,
                  struct fd_list *passed);

/* Never waits. */
void tenant_tell(const struct tenant *tenant, const struct broker_news *news);
