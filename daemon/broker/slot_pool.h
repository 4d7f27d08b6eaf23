/* A slot pool holds the slots (hardware watchpoints) that run the BPF program in one process, or on
 * every CPU. All clients that watch the process share the pool, and subscribe to its slots. */
#pragma once

#include <pthread.h>
#include <uthash.h>

#include "daemon/broker/authorized_target.h"
#include "daemon/broker/perf.h"
#include "daemon/broker/registry.h"

/* One probe's subscription to one slot. */
struct subscriber {
    const struct client_state *client;
    uint32_t watch;
    struct slot_range range; /* the bytes that it watches; the slot may cover more */
    bool may_widen;

    struct slot *slot;
    uint32_t index;  /* in the dispatch table */
    uint64_t offset; /* turns the slot's count of traps into its own */
    struct subscriber *prev, *next;
};

struct slot {
    struct slot_pool *pool;
    uint64_t identity;
    uint32_t index; /* in the dispatch table */
    pid_t tid;      /* 0: every thread */
    struct perf_event_attr attributes;
    UT_array *events; /* for the whole machine, one for each CPU; -1 for those that are offline */
    UT_array *fault_events;
    uint64_t closed_count;
    uint16_t generation; /* of its events: see slot_begin_renewal */
    bool holds_kernel_traps;
    struct quota_usage descriptors;
    /* An exec removes the events. These two fields tell whether there has been one. */
    int maps;
    uint64_t first_sp;
    struct subscriber *subscribers;
    size_t subscriber_count;
    struct slot *prev, *next;
};

struct slot_pool {
    struct registry *registry;
    pid_t pid;
    size_t references;
    /* Guards the fields below. To change the list of slots, or of a slot's subscribers, hold the
     * registry's lock too. */
    pthread_mutex_t lock;
    struct slot *slots;
    /* It has called dispatch_hook_calls. That lasts for as long as the process is attached: a
     * debugger sets its watches anew at each stop, and hooking again waits for an RCU grace period.
     */
    bool hooks_calls;
    UT_hash_handle hh;
};

/* Returns a reference to the process's pool, which is created if need be. slot_pool_close drops
 * it. */
struct slot_pool *slot_pool_open(struct registry *registry, pid_t pid);
void slot_pool_close(struct slot_pool *pool);

/* Adds a slot with no events to the target's pool. A slot is freed when its last subscriber leaves,
 * so the caller must call slot_join at once. From here to slot_leave, the caller holds the pool's
 * lock. */
MUST_USE struct error *slot_new(const struct authorized_target *target,
                                struct quota_account account, pid_t tid,
                                const struct perf_event_attr *attributes, struct slot **slot);
/* Returns whether the slot traps for the same threads and kinds of access, and has room for `more`
 * subscribers. */
bool slot_is_alike(const struct slot *slot, pid_t tid, const struct perf_event_attr *attributes,
                   size_t more);
/* Returns false if the process has called exec since the slot was made, or if the kernel is
 * switching the slot off. */
bool slot_is_current(const struct slot *slot, const struct authorized_target *target);
/* The union event_cookie that its events carry. */
uint64_t slot_cookie(const struct slot *slot);
struct slot_range slot_range_of(const struct perf_event_attr *attributes);
bool slot_covers(const struct slot *slot, const struct slot_range *range);

/* Whether it is on the data of one process and traps after the access. Such a slot needs the help
 * of page faults and system calls to keep its old value right. */
bool slot_keeps_old_value(const struct slot *slot);
/* Call for such a slot before arming it: see dispatch_tie_slot. */
MUST_USE struct error *slot_tie(struct slot *slot, pid_t tid, bool *is_shared);

/* Call for any slot before arming it. On arm64 it makes the kernel's accesses trap too. */
MUST_USE struct error *slot_cover_kernel(struct slot *slot);
/* Opens the slot's perf events on one thread or, if `tid` is -1, on one CPU. */
MUST_USE struct error *slot_arm(struct slot *slot, pid_t tid, int cpu);
/* Makes the slot the owner of `event`. On failure it closes the event. */
MUST_USE struct error *slot_keep_event(struct slot *slot, int event);

struct slot_events {
    UT_array *events, *fault_events;
};

/* Moves the slot's events to `old`, where they go on working, so that slot_arm can open new ones.
 */
void slot_begin_renewal(struct slot *slot, struct slot_events *old);
/* Closes the old events or, if the new ones are not complete, those. */
void slot_end_renewal(struct slot *slot, struct slot_events *old, bool is_complete);

/* The subscriber must already have its entry in the dispatch table. */
void slot_join(struct slot *slot, struct subscriber *subscriber);
/* Returns how many traps the kernel counted while it was subscribed. Once this returns, the BPF
 * program no longer uses the subscriber. */
uint64_t slot_leave(struct subscriber *subscriber);

/* Arms a CPU that has come online. Returns false if some slot could not be opened there. It takes
 * the pool's lock itself. */
bool slot_pool_arm_cpu(struct slot_pool *pool, int cpu);
/* Adds the slots of one watch to `listing`. The caller holds the registry's lock, not the
 * pool's. */
void slot_pool_list_slots(const struct slot_pool *pool, const struct client_state *owner,
                          uint32_t watch, struct watch_listing *listing);
