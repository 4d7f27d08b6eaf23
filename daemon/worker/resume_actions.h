/* Keeps what the client has told each thread to do, and reports stops to the client. The attachment
 * owns these records. */
#pragma once

#include "daemon/worker/attachment.h"

enum { STEPS_WITHOUT_END = -1 };

/* What the client has told one thread to do. */
struct resume_action {
    pid_t tid;
    bool is_stopped; /* it stays stopped until the client calls Release */
    bool runs;       /* the last Resume named it, to run or to step */
    bool stays;      /* it stays stopped until the next Resume */
    int64_t steps;   /* how many steps are left; 0 to run freely */
    uint64_t start, end;
    enum step_method method;
    bool record;
    UT_hash_handle hh;
};

/* A stop that the client is yet to be told of. */
struct pending_stop {
    pid_t tid;
    enum stop_reason reason;
    enum stop_scope scope;
    uint32_t watch;
    enum access access;
    int64_t detail;
};

/* The thread's action, or NULL if it has none. */
struct resume_action *resume_action_find(const struct attachment *process, pid_t tid);
/* The same, but it makes an empty one if there is none. */
struct resume_action *resume_action_of(struct attachment *process, pid_t tid);
void resume_action_remove(struct attachment *process, pid_t tid);
void resume_actions_clear(struct attachment *process);
/* Forgets what the last Resume said. Threads that wait for Release keep waiting. */
void resume_actions_expire(struct attachment *process);

/* Drops the unreported stop at the end of this thread's step, if there is one. */
void resume_action_forget_step(struct attachment *process, pid_t tid);

/* Lets the threads run that a Resume has left stopped. An exec needs this, because the one thread
 * that is left has taken over the main thread's id. */
void resume_actions_allow_all(struct attachment *process);

/* Whether the client lets the thread run. */
bool resume_action_allows(const struct attachment *process, const struct thread *thread);

/* Whether the thread has stopped for a signal that the client has not been told of. A Resume cannot
 * be meant to replace that signal. */
bool resume_actions_signal_is_pending(const struct attachment *process, pid_t tid);

/* Reports the first unreported stop, and keeps the process or the thread stopped for it. False if
 * there was none. */
bool resume_actions_report_pending(struct attachment *process);
/* Stops every thread, and reports `stop`. Its `tid` may be 0, to name any thread. */
void resume_actions_stop_process(struct attachment *process, const struct pending_stop *stop);

/* Whether some thread is kept stopped, or is being stepped. */
bool resume_actions_hold(const struct attachment *process);
