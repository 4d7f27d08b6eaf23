/* Defines all that the broker holds for one client and its worker. */
#pragma once

#include "daemon/broker/bpf_dispatch.h"
#include "daemon/broker/peer.h"
#include "daemon/broker/registry.h"
#include "daemon/broker/slot_pool.h"

/* A watch that has been written to the journal. */
struct audited_watch {
    uint64_t address, size;
    int32_t pid;
    uint32_t access;
};

struct client_state {
    /* Other threads read these fields too, under the registry's lock. */
    struct registry *registry;
    struct peer peer;
    int notification;
    struct watch_record *watches; /* by the worker's number for the watch */
    struct client_state *prev, *next;

    int worker; /* its pidfd */
    struct quota_account account;
    struct quota_usage connection, queue;
    struct authorized_target *targets; /* by pid */
    struct reservation *reservations;  /* by probe */
    struct bpf_client *bpf_client;
    struct sdtrig_client *sdtrig;     /* the code that serves requests opens and frees it */
    struct audited_watch audited[16]; /* the latest entries in the journal */
    size_t audited_count;
};

/* Adds the client to the registry, unless its user has too many connections. The caller still owns
 * the `notification` socket. */
MUST_USE struct error *client_state_new(struct registry *registry, const struct peer *peer,
                                        int notification, struct client_state **client);
/* Removes the client from the registry, and frees it. It must have no targets left: see
 * requests_undo_all. Accepts NULL. */
void client_state_free(struct client_state *client);

/* Never blocks: the notification is dropped if the worker's socket is full. */
void client_notify(const struct client_state *client,
                   const struct broker_notification *notification);
