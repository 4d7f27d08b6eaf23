/* What the client has told each thread to do, and the stops that it has yet to be told of. */
#pragma once

#include "daemon/worker/attachment.h"

enum { STEPS_WITHOUT_END = -1 };

struct resume_action {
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

struct pending_stop {
    pid_t tid;
    enum stop_reason reason;
    enum stop_scope hold;
    uint32_t watch;
    enum access access;
    int64_t detail;
};

/* NULL if there is none. */
struct resume_action *resume_action_find(const struct attachment *process, pid_t tid);
/* Makes an empty one if there is none. */
struct resume_action *resume_action_of(struct attachment *process, pid_t tid);
void resume_action_remove(struct attachment *process, pid_t tid);
void resume_actions_clear(struct attachment *process);
/* Forgets what the last Resume said. Thread holds stay. */
void resume_actions_expire(struct attachment *process);

/* Forgets a `step` stop of this thread that is yet to be told of. */
void resume_action_forget_step(struct attachment *process, pid_t tid);

/* After an exec, the one thread that is left has the main thread's id, and goes on regardless. */
void resume_actions_allow_all(struct attachment *process);

/* Whether the client lets the thread go on. */
bool resume_action_allows(const struct attachment *process, const struct thread *thread);

/* Whether the thread has a signal that the client has not heard of, and so cannot mean to drop. */
bool resume_actions_signal_is_pending(const struct attachment *process, pid_t tid);

/* Holds the process, or the thread, for the first stop that is due, and tells the client. False if
 * there was none. */
bool resume_actions_report_pending(struct attachment *process);
/* Holds every thread, and says so. `tid` may be 0 for any. */
void resume_actions_stop_process(struct attachment *process, const struct pending_stop *stop);
