/* A probe is what an engine watches: some bytes, or one instruction. The worker owns each probe,
 * and the engine that has armed it calls these functions to report its traps. */
#pragma once

#include "daemon/engine/target.h"
#include "daemon/ipc/inline_view.h"

/* What the inline engine's advice compares from one look to the next. The times are in ns. */
struct trap_load {
    uint64_t time, traps, own_time, worker_time;
};

struct probe {
    struct target *target;
    enum access access;
    enum placement placement;
    pid_t tid;   /* the only thread that it covers, or 0 for all */
    pid_t owner; /* the thread whose copy of a thread-local it is on, or 0 */
    bool stops_after_calls;
    bool is_user_only; /* the kernel's accesses are no hits, and system calls need not stop */
    struct condition *condition; /* owned by the watch; NULL if there is none */
    bool may_use_pages;          /* ENGINE_AUTO may choose the pages engine */
    bool may_widen;              /* its client can sort out hits that have HIT_NEARBY */
    bool may_await_mapping;      /* see unmapped.h */
    bool wants_inline, may_advise_inline;
    /* The inline engine may fold hits, but for the last so many of each batch. */
    bool folds;
    uint64_t unfolded_last;
    /* `state` points at `own_state`, unless the engine has moved it elsewhere while the probe is
     * armed. */
    struct probe_state own_state, *state;

    enum engine_id engine_id;
    void *data;              /* owned by the engine */
    const char *how;         /* the method in the user's words, such as "uprobe" */
    unsigned slots;          /* how many it takes in each thread */
    bool needs_tracing;      /* the process must be traced while the probe is armed */
    const char *end_reason;  /* why its engine has aborted it */
    const char *move_reason; /* why it has to move to the ptrace engine */
    bool has_moved;
    bool is_inlined;               /* the inline engine may patch its stores */
    uint64_t seen_races, raced_at; /* the count of races that it last saw, and when that rose */
    struct trap_load load;
    bool has_missed_write; /* the client was told of a missed write; the next hit is uncertain */
    bool has_unseen_calls; /* a system call may have changed the bytes since `old` was read */
    bool differed_at_exit; /* they differed from `old` when a thread exited after such calls */
    bool is_sharing_told;  /* the client has been told of PROBE_SHARED */
    bool is_foreign_access_told; /* and of an access by another thread than the owner */
    bool is_retired;             /* its owner is exiting, so traps no longer concern the variable */
    uint64_t last_mismatch;      /* the state of probe_poll_for_change */
    /* Its bytes were not all mapped when it was armed. The next two say what is mapped now. */
    bool awaits_mapping;
    uint64_t mapped_size;
    uint32_t mapped_protection;
    struct async_io *async_io; /* the process's completion queues, if the engine checks them */
    bool has_async_write;      /* a request has completed, and the bytes are yet to be compared */
    struct open_calls *open_calls; /* NULL unless the engine traces, and remembers the old value */
    struct ending_threads *ending_threads; /* likewise */
    uint64_t last_threaded_hit; /* on the bpf engine: the time of the latest with HIT_THREADED */
    /* On the bpf engine: when `async_io` was found, and when it last showed activity. */
    uint64_t registered_at, requests_seen_at;
    pid_t reported_caller;    /* its call was made a hit before its own stop was handled; or 0 */
    struct drop_counts carry; /* counts that go out with its next record */
    enum sharing sharing;
    struct probe *prev, *next;
};

#define PROBES_FOREACH(each, target, engine_id)                                                    \
    for (struct probe * (each) = (target)->uses[engine_id].probes; (each); (each) = (each)->next)

static inline bool probe_covers(const struct probe *probe, const struct thread *thread)
{
    return !probe->tid || probe->tid == thread->tid;
}

/* Whether it is a debugger's own watchpoint, which stops at all accesses but the kernel's. */
static inline bool probe_is_debuggers(const struct probe *probe)
{
    return (probe->state->flags & PROBE_STOPS) && !probe->stops_after_calls && !probe->is_user_only;
}

/* False where slots trap before the access: the old value is then read at the trap. */
static inline bool probe_remembers_old_value(const struct probe *probe)
{
    return probe->engine_id == BY_STEPPING || probe->target->arch->slots.traps_after;
}

/* On x86 a watch for reads takes each slot twice if it can, to see the kernel's accesses. */
static inline unsigned probe_slot_weight(const struct probe *probe)
{
    return 1 + (probe->access != ACCESS_WRITE && probe->own_state.size &&
                probe->target->arch->slots.traps_after);
}

/* Reads the probe's bytes. Returns false if they are unreadable. */
bool probe_read(const struct probe *probe, union value *value);
/* Reads the old value and the bytes, and leaves patched stores out of account. Returns false if the
 * bytes are unreadable. */
bool probe_look(const struct probe *probe, bool uses_gap, struct inline_view *view);
/* Makes the bytes' present value the old value of the next hit. */
void probe_remember(struct probe *probe);
/* Does that for every probe on bytes that the client itself has written. */
void probes_accept_write(const struct target *target, uint64_t address, uint64_t size);
/* Whether the bytes differ from the old value, or can be read now and could not before. */
bool probe_has_changed(const struct probe *probe);

/* What an access did to a probe that is too large for a union value. See struct large_values. */
struct large_trap {
    uint64_t touched_address, touched_size, accessed_address, accessed_size;
    uint64_t address, size;
    const uint8_t *values; /* `size` old bytes, and then as many new ones */
    bool has_changed;      /* some byte has changed beyond those that the probe's mask covers */
};

/* Describes a trap of a stopped thread. */
struct trap {
    struct thread *thread;
    uint32_t flags; /* enum hit_flag */
    uint64_t pc;
    int32_t syscall;
    /* Other threads were running, so one may have written the bytes again before we read them. */
    bool may_race;
    const union value *new; /* NULL if the bytes are still to be read */
    const struct large_trap *large;
    bool skips_condition;              /* the condition cannot be evaluated, so the hit is shown */
    const struct registers *registers; /* NULL for the thread's own */
};

/* Reads the new value, applies the filters, and reports or counts the trap. */
void probe_on_trap(struct probe *probe, const struct trap *trap);
/* Whether --changes and the condition let a hit through. It may flag the condition as failed. */
bool probe_admits(const struct probe *probe, struct hit_event *hit);
/* Whether it is an access by the kernel that is no hit for this probe. If so, and the bytes have
 * changed, the client is told of a missed write. */
bool probe_hides_kernel_access(struct probe *probe, struct hit_event *hit);
/* Tells the client of a change that nothing explains, and makes the next hit uncertain. */
void probe_notice_missed_write(struct probe *probe);
/* Sends a hit that has passed the filters to the client, or counts it as lost. */
void probe_deliver(struct probe *probe, struct hit_event *hit);

/* Adds what has been counted since the probe's last record to `drops`, and resets those counts. */
void probe_take_drops(struct probe *probe, struct drop_counts *drops);
/* Sends the counts in a record of their own, if any trap was lost. */
void probe_report_losses(struct probe *probe);
/* Tells the client that the probe cannot be armed in that thread, and counts the loss. */
void probe_lose_thread(struct probe *probe, const struct thread *thread,
                       const struct error *reason);
/* Has the worker end the probe's watch before any thread resumes. `reason` is not copied. */
void probe_abort(struct probe *probe, const char *reason);
/* Has the worker move the probe to the ptrace engine instead. `reason` is not copied. */
void probe_move(struct probe *probe, const char *reason);
PRINTF_LIKE(2, 3) void probe_notice(const struct probe *probe, const char *format, ...);
