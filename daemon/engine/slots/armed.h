/* The slots that one probe holds in each thread. */
#pragma once

#include "daemon/engine/probe.h"
#include "daemon/engine/slots/backend.h"

struct armed_thread {
    pid_t tid;
    const struct slot_backend *backend;
    unsigned steps_left; /* while not 0, its slots are off */
    size_t count;
    UT_hash_handle hh;
    struct slot slots[];
};

struct armed {
    struct slot_range ranges[SLOTS_MAX];
    size_t first_backend; /* the ones before it have refused */
    bool traps_before;    /* the access, so that the thread has to be stepped past it */
    struct armed_thread *threads;
    uint64_t calls_followed;
};

/* Arms each stopped thread, and sets `probe->data`. */
MUST_USE struct error *armed_new(struct probe *probe);
void armed_free(struct probe *probe);

struct armed_thread *armed_find(const struct probe *probe, const struct thread *thread);
/* Uses the first back end that works for this thread: perf, for one, refuses new threads once the
 * process is no longer dumpable. After a failure the thread is listed with no slots. */
MUST_USE struct error *armed_add(struct probe *probe, struct thread *thread);
void armed_remove(struct probe *probe, struct thread *thread);

/* Returns how many accesses have trapped. Further slots that they tripped count as merged. */
uint64_t armed_fired(struct probe *probe, struct thread *thread);
void armed_enable(const struct probe *probe, struct thread *thread, bool enabled);
