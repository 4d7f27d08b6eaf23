/* The slots that feed the BPF program in one process, or on every CPU, and who listens to each. */
#pragma once

#include <pthread.h>
#include <uthash.h>

#include "daemon/broker/authorized_target.h"
#include "daemon/broker/perf.h"
#include "daemon/broker/registry.h"

/* One probe's share in one slot. */
struct subscriber {
    const struct client_state *client;
    uint32_t watch;
    struct slot_range range; /* what it wants, which may be less than the slot covers */
    bool may_widen;

    struct slot *slot;
    uint32_t index;  /* on the board */
    uint64_t offset; /* from the slot's count of traps to its own */
    struct subscriber *prev, *next;
};

struct slot {
    struct slot_pool *pool;
    uint64_t identity;
    uint32_t index; /* on the board */
    pid_t tid;      /* 0: every thread */
    struct perf_event_attr attributes;
    UT_array *events; /* for the whole machine, one for each CPU; -1 for those that are offline */
    UT_array *fault_events;
    uint64_t closed_count;
    struct quota_usage descriptors;
    /* An exec takes the events away. These tell whether the process is still the same. */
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
    /* Held for all that follows. The two lists change only under the ledger's lock too. */
    pthread_mutex_t lock;
    struct slot *slots;
    /* It has called dispatch_hook_calls. That lasts for as long as the process is attached: a
     * debugger sets its watches anew at each stop, and hooking again waits for an RCU grace period.
     */
    bool hooks_calls;
    UT_hash_handle hh;
};

/* Finds or makes it. */
struct slot_pool *slot_pool_open(struct registry *registry, pid_t pid);
void slot_pool_close(struct slot_pool *pool);

/* It has no events yet. It goes with its last listener, so it must get one at once. */
MUST_USE struct error *slot_new(const struct authorized_target *target,
                                struct quota_account account, pid_t tid,
                                const struct perf_event_attr *attributes, struct slot **slot);
/* Whether it traps for the same threads and kinds of access, and has room for `more` listeners. */
bool slot_is_alike(const struct slot *slot, pid_t tid, const struct perf_event_attr *attributes,
                   size_t more);
bool slot_is_current(const struct slot *slot, const struct authorized_target *target);
struct slot_range slot_range_of(const struct perf_event_attr *attributes);
bool slot_covers(const struct slot *slot, const struct slot_range *range);

/* Whether it is on the data of one process and traps after the access. Such a slot needs the help
 * of page faults and system calls to keep its old value right. */
bool slot_keeps_old_value(const struct slot *slot);
/* Call for such a slot before arming it: see dispatch_tie_slot. */
MUST_USE struct error *slot_tie(struct slot *slot, pid_t tid, bool *is_shared);

/* Opens its event on one thread or, with a `tid` of -1, on one CPU. */
MUST_USE struct error *slot_arm(struct slot *slot, pid_t tid, int cpu);
/* Takes over `event`. */
MUST_USE struct error *slot_keep_event(struct slot *slot, int event);

/* The listener has its place on the board already. */
void slot_join(struct slot *slot, struct subscriber *subscriber);
/* Returns how many traps the kernel counted while it listened. Once this returns, the BPF program
 * has done with the listener. */
uint64_t slot_leave(struct subscriber *subscriber);

/* Arms a CPU that has come online. False if a slot could not be had there. Takes the lock. */
bool slot_pool_arm_cpu(struct slot_pool *pool, int cpu);
/* Adds those of one watch. The caller holds the ledger's lock instead. */
void slot_pool_list_slots(const struct slot_pool *pool, const struct client_state *owner,
                          uint32_t watch, struct watch_listing *listing);
