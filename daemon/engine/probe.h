/* Bytes, or one instruction, that an engine watches; and the way from a trap to a record. */
#pragma once

#include "daemon/engine/target.h"
#include "daemon/ipc/hit_filter.h"

struct probe {
    struct target *target;
    enum access access;
    enum placement placement;
    pid_t tid; /* 0: every thread */
    bool stops_after_calls;
    struct condition *condition; /* its watch's, or NULL */
    bool may_use_pages;          /* with ENGINE_AUTO */
    bool may_widen;              /* its client sorts out hits that have HIT_NEARBY */
    bool may_await_mapping;      /* see unmapped.h */
    /* What is wanted. An engine may point `state` at a copy while the probe is armed. */
    struct probe_state own_state, *state;

    enum engine_id engine_id;
    void *data;              /* the engine's */
    const char *how;         /* for the user, such as "uprobe" */
    unsigned slots;          /* that it takes in each thread */
    bool needs_tracing;      /* while it is armed */
    const char *end_reason;  /* why its engine has given it up */
    const char *move_reason; /* why it has to go over to ptrace's slots */
    bool has_moved;
    bool has_unseen_change; /* the client has been told of one, and the next hit is uncertain */
    bool is_sharing_told;   /* the client has been told of PROBE_SHARED */
    /* Its bytes were not all mapped when it was armed; and what the latest look at them found. */
    bool awaits_mapping;
    uint64_t mapped_size;
    uint32_t mapped_protection;
    struct async_io *async_io; /* the process's completion queues, if the engine checks them */
    bool has_async_write;      /* a request has completed, and the bytes are yet to be compared */
    pid_t reported_caller;     /* its call was made a hit before its own stop was handled; or 0 */
    struct drop_counts carry;  /* for its next record */
    enum sharing sharing;
    struct probe *prev, *next;
};

#define PROBES_FOREACH(each, target, engine_id)                                                    \
    for (struct probe * (each) = (target)->uses[engine_id].probes; (each); (each) = (each)->next)

static inline bool probe_covers(const struct probe *probe, const struct thread *thread)
{
    return !probe->tid || probe->tid == thread->tid;
}

/* False if they are unreadable. */
bool probe_read(const struct probe *probe, union value *value);
/* Takes the bytes as they are now for the next hit's old value. */
void probe_remember(struct probe *probe);
/* The same for every probe on bytes that the client has written. */
void probes_accept_write(const struct target *target, uint64_t address, uint64_t size);
/* Whether they differ from that value. */
bool probe_has_changed(const struct probe *probe);

/* What a trap did to a probe of any size. */
struct large_trap {
    uint64_t touched_address, touched_size, accessed_address, accessed_size;
    uint64_t address, size;
    const uint8_t *values; /* of that part: old, then new */
    bool has_changed;      /* where the mask does not reach */
};

/* A trap of a stopped thread. */
struct trap {
    struct thread *thread;
    uint32_t flags; /* of the hit */
    uint64_t pc;
    int32_t syscall;
    /* The access was not made under our eyes, so another thread's may have come before we look. */
    bool may_race;
    const union value *new; /* NULL if the bytes are still to be read */
    const struct large_trap *wide;
    bool skips_condition;              /* which cannot be worked out */
    const struct registers *registers; /* NULL for the thread's own */
};

/* Reads the new value, applies the filters, and reports or counts the trap. */
void probe_on_trap(struct probe *probe, const struct trap *trap);
/* Whether --changes and the condition let a hit through. It may flag the condition as failed. */
bool probe_admits(const struct probe *probe, struct hit_event *hit);
/* Sends a judged hit on its way, or counts it as lost. */
void probe_deliver(struct probe *probe, struct hit_event *hit);

/* Adds what has been counted since the last record to `drops`. */
void probe_take_drops(struct probe *probe, struct drop_counts *drops);
/* Sends it, if a trap was lost. */
void probe_report_losses(struct probe *probe);
/* Has the worker end its watch before any thread goes on. `reason` is not copied. */
void probe_abort(struct probe *probe, const char *reason);
/* The same, but it goes on in the ptrace engine. */
void probe_move(struct probe *probe, const char *reason);
PRINTF_LIKE(2, 3) void probe_notice(const struct probe *probe, const char *format, ...);
