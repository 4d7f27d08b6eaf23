/* The one BPF program of all clients, and the board that tells it who listens to each slot.
 * Any thread may call these. */
#pragma once

#include <pthread.h>

#include "daemon/broker/bpf_loader.h"
#include "daemon/broker/quota.h"
#include "daemon/ipc/shared_maps.h"

struct bpf_dispatch;

/* Nothing is loaded until it is needed. */
struct bpf_dispatch *dispatch_new(void);
void dispatch_free(struct bpf_dispatch *dispatch);

/* The descriptor stays the board's. */
MUST_USE struct error *dispatch_program(struct bpf_dispatch *dispatch, enum bpf_entry entry,
                                        int *program);

/* A map's entry that is being set. */
struct map_update {
    int map, inner;
    uint32_t index;
    pthread_t thread;
    bool is_started;
    _Atomic bool is_over;
};

/* One client's table and ring. */
struct bpf_client {
    struct bpf_dispatch *dispatch;
    uint32_t index;
    int table, ring;
    uint32_t ring_size;
    struct quota_usage memory;
    struct map_update map_updates[2];
};

MUST_USE struct error *bpf_client_new(struct bpf_dispatch *dispatch, struct quota_account account,
                                      struct bpf_client **bpf_client);
/* It has no listeners left. Without `is_reused`, its memory stays until the board goes. */
void bpf_client_free(struct bpf_client *bpf_client, bool is_reused);

/* These need a seat. Places are never 0. */
/* `sibling` is a slot of the same program in the same process, or 0. The caller keeps others from
 * changing that process's slots meanwhile. */
MUST_USE struct error *dispatch_add_slot(struct bpf_dispatch *dispatch, uint32_t sibling,
                                         uint32_t *index);
void dispatch_remove_slot(struct bpf_dispatch *dispatch, uint32_t index);
uint32_t dispatch_group_of(const struct bpf_dispatch *dispatch, uint32_t index);

/* Ties a slot to the address space of thread `tid`, so that the BPF program drops the traps of
 * forked children, and finds the slot after each system call. `flags` is an enum slot_flag.
 * `*is_shared` tells whether another process may use that address space too. Fails with ERROR_GONE
 * if the thread has ended. */
MUST_USE struct error *dispatch_tie_slot(struct bpf_dispatch *dispatch, uint32_t index, pid_t tid,
                                         uint32_t flags, bool *is_shared);
/* How many traps of the slot came from forked children. */
uint64_t dispatch_foreign_traps(const struct bpf_dispatch *dispatch, uint32_t index);

/* Has the BPF program run after each system call and io_uring completion, until each successful
 * call has been undone by dispatch_unhook_calls. Every process on the machine pays a little for it.
 */
MUST_USE struct error *dispatch_hook_calls(struct bpf_dispatch *dispatch);
void dispatch_unhook_calls(struct bpf_dispatch *dispatch);

MUST_USE struct error *dispatch_add_subscriber(struct bpf_dispatch *dispatch,
                                               const struct bpf_subscriber *subscriber,
                                               uint32_t *index);
/* Returns whether the program has refused it a trap. */
bool dispatch_remove_subscriber(struct bpf_dispatch *dispatch, uint32_t index);

/* The caller keeps others from changing the same slot meanwhile. */
void dispatch_link(struct bpf_dispatch *dispatch, uint32_t slot, uint32_t index, bool is_wider);
void dispatch_unlink(struct bpf_dispatch *dispatch, uint32_t index);
void dispatch_mark_wider(struct bpf_dispatch *dispatch, uint32_t index);
