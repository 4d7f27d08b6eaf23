/* What the client has told each thread to do, and the stops that it has yet to be told of. */
#pragma once

#include "daemon/worker/attachment.h"

enum { STEPS_WITHOUT_END = -1 };

struct order {
    pid_t tid;
    bool held;     /* until Release */
    bool runs;     /* Resume named it */
    bool stays;    /* until the next Resume */
    int64_t steps; /* that are left; 0 to run freely */
    uint64_t start, end;
    enum step_method method;
    bool record;
    UT_hash_handle hh;
};

struct due_stop {
    pid_t tid;
    enum stop_reason reason;
    enum hold hold;
    uint32_t watch;
    enum access access;
    int64_t detail;
};

/* NULL if there is none. */
struct order *order_find(const struct process *process, pid_t tid);
/* Makes an empty one if there is none. */
struct order *order_of(struct process *process, pid_t tid);
void order_remove(struct process *process, pid_t tid);
void orders_clear(struct process *process);
/* Forgets what the last Resume said. Thread holds stay. */
void orders_expire(struct process *process);

/* Forgets a `step` stop of this thread that is yet to be told of. */
void order_forget_step(struct process *process, pid_t tid);

/* After an exec, the one thread that is left has the main thread's id, and goes on regardless. */
void orders_lift_restraints(struct process *process);

/* Whether the client lets the thread go on. */
bool order_allows(const struct process *process, const struct thread *thread);

/* Whether the thread has a signal that the client has not heard of, and so cannot mean to drop. */
bool orders_signal_is_due(const struct process *process, pid_t tid);

/* Holds the process, or the thread, for the first stop that is due, and tells the client. False if
 * there was none. */
bool orders_announce_due(struct process *process);
/* Holds every thread, and says so. `tid` may be 0 for any. */
void orders_hold_process(struct process *process, const struct due_stop *stop);
