/* Owns the BPF programs, which all clients share, and the dispatch table: a BPF map that lists the
 * subscribers of each slot. Only the broker can write it. These functions are thread-safe. */
#pragma once

#include <pthread.h>

#include "daemon/broker/bpf_loader.h"
#include "daemon/broker/quota.h"
#include "daemon/ipc/broker_request.h"
#include "daemon/ipc/loop.h"
#include "daemon/ipc/shared_maps.h"

struct bpf_dispatch;

/* Nothing is loaded until it is needed. */
struct bpf_dispatch *dispatch_new(void);
/* Call only just before the daemon exits. */
void dispatch_free(struct bpf_dispatch *dispatch);
/* Starts loading the programs for slots, in a thread. Call it after the last fork. */
void dispatch_preload(struct bpf_dispatch *dispatch);

/* Loads the program if need be. The caller must not close the descriptor. */
MUST_USE struct error *dispatch_program(struct bpf_dispatch *dispatch, enum bpf_entry entry,
                                        int *program);

/* An update of a map of maps, which runs in a thread of its own. */
struct map_update {
    int map, inner;
    uint32_t index;
    pthread_t thread;
    bool is_started;
    _Atomic bool is_over;
};

/* One client's own BPF maps: the table of its probes, and the ring for its hits. */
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
/* The client must have no subscribers left. Without `is_reused`, its maps stay until the dispatch
 * table is freed, which saves time in a daemon that is about to exit. Accepts NULL. */
void bpf_client_free(struct bpf_client *bpf_client, bool is_reused);

/* The functions below need at least one bpf_client to exist. An index is never 0. */
/* Adds an entry for a slot. `sibling` is the index of another slot in the same process, or 0. The
 * caller keeps other threads from changing that process's slots meanwhile. */
MUST_USE struct error *dispatch_add_slot(struct bpf_dispatch *dispatch, struct slot_owner owner,
                                         uint32_t sibling, uint32_t *index);
void dispatch_remove_slot(struct bpf_dispatch *dispatch, uint32_t index);
uint32_t dispatch_group_of(const struct bpf_dispatch *dispatch, uint32_t index);
/* See SLOT_IS_BLOCKED, and `machine_slot` in struct bpf_dispatch_table. */
bool dispatch_is_blocked(const struct bpf_dispatch *dispatch, uint32_t index);
void dispatch_set_machine_slot(struct bpf_dispatch *dispatch, uint32_t index);

/* Ties a slot to the address space of thread `tid`, so that the BPF program drops the traps of
 * forked children, and finds the slot after each system call. `flags` is an enum slot_flag.
 * `*is_shared` tells whether another process may use that address space too. Fails with ERROR_GONE
 * if the thread has ended. */
MUST_USE struct error *dispatch_tie_slot(struct bpf_dispatch *dispatch, uint32_t index, pid_t tid,
                                         uint32_t flags, bool *is_shared);
/* From now on, the slot's events with that cookie are being replaced; 0 ends that. Returns how many
 * foreign traps the new events have had since the last call. */
uint64_t dispatch_set_old_cookie(struct bpf_dispatch *dispatch, uint32_t index, uint64_t cookie);
/* A number that changes when the slot's process has created a thread or a process. */
uint64_t dispatch_clones(const struct bpf_dispatch *dispatch, uint32_t index);
/* How many traps of the slot were no accesses to its bytes. */
uint64_t dispatch_foreign_traps(const struct bpf_dispatch *dispatch, uint32_t index);

/* Has the BPF program run after each system call and io_uring completion, until each successful
 * call has been undone by dispatch_unhook_calls. Every process on the machine pays a little for it.
 */
MUST_USE struct error *dispatch_hook_calls(struct bpf_dispatch *dispatch);
void dispatch_unhook_calls(struct bpf_dispatch *dispatch);
/* Has the BPF program follow the system calls of a traced process, until the process is removed
 * again. This needs no bpf_client, and has hooks of its own. */
MUST_USE struct error *dispatch_add_traced_process(struct bpf_dispatch *dispatch, pid_t pid);
void dispatch_remove_traced_process(struct bpf_dispatch *dispatch, pid_t pid);
/* For the latest call of that process's thread that may have been ended early; zero if unknown. */
struct call_start dispatch_find_call_start(const struct bpf_dispatch *dispatch, pid_t pid,
                                           pid_t tid);
/* The loop removes the hooks a moment after their last use. The caller frees the source. */
struct source *dispatch_add_timer(struct bpf_dispatch *dispatch, struct event_base *loop);

/* Looks for threads that are inside a system call which can write the bytes of the subscriber's
 * probe without a trap. The answer goes into that probe's `open_call_since`. */
MUST_USE struct error *dispatch_find_open_calls(struct bpf_dispatch *dispatch, uint32_t subscriber);

MUST_USE struct error *dispatch_add_subscriber(struct bpf_dispatch *dispatch,
                                               const struct bpf_subscriber *subscriber,
                                               uint32_t *index);
/* Returns whether the BPF program ever withheld a trap from it, because the client could no longer
 * trace the process. */
bool dispatch_remove_subscriber(struct bpf_dispatch *dispatch, uint32_t index);

/* These add a subscriber to a slot's list, remove it, and note that the slot covers more than its
 * bytes. The caller keeps other threads from changing the same slot meanwhile. */
void dispatch_link(struct bpf_dispatch *dispatch, uint32_t slot, uint32_t index, bool is_wider);
void dispatch_unlink(struct bpf_dispatch *dispatch, uint32_t index);
void dispatch_mark_wider(struct bpf_dispatch *dispatch, uint32_t index);
