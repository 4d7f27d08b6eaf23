/* Opens and closes the hardware slots that one probe holds in each thread. */
#pragma once

#include "daemon/engine/probe.h"
#include "daemon/engine/slots/backend.h"

struct armed_thread {
    pid_t tid;
    const struct slot_backend *backend;
    unsigned steps_left; /* its slots are off until it has made this many more steps */
    size_t count;
    UT_hash_handle hh;
    struct slot slots[];
};

struct armed {
    struct slot_range ranges[SLOTS_MAX];
    size_t first_backend; /* the back ends before this one have refused */
    bool traps_before; /* the slots trap before the access, so the thread must be stepped past it */
    struct armed_thread *threads;
};

/* Arms each stopped thread, and sets `probe->data`, which armed_free releases. A failure leaves
 * nothing armed. */
MUST_USE struct error *armed_new(struct probe *probe);
void armed_free(struct probe *probe);

struct armed_thread *armed_find(const struct probe *probe, const struct thread *thread);
/* Uses the first back end that works for this thread: perf, for one, refuses new threads once the
 * process is no longer dumpable. After a failure the thread is listed with no slots. */
MUST_USE struct error *armed_add(struct probe *probe, struct thread *thread);
void armed_remove(struct probe *probe, struct thread *thread);

/* Returns how many accesses have trapped since the last call. If one access trips several slots,
 * the extra traps are counted as merged. */
uint64_t armed_fired(struct probe *probe, struct thread *thread);
/* Whether the thread has a trap that armed_fired has yet to return. Not if `traps_before`. */
bool armed_is_pending(const struct probe *probe, const struct thread *thread);
void armed_enable(const struct probe *probe, struct thread *thread, bool enabled);
/* Whether any thread of the process holds the probe's slots. */
bool armed_covers_process(const struct probe *probe, const struct tracee *tracee);
