/* The worker's record of a process that the client has attached to. lifecycle.h makes and frees
 * it. */
#pragma once

#include "daemon/worker/call_stops.h"
#include "daemon/worker/worker.h"

/* The events at which the client wants the process to stop, as given to Seize. */
struct stop_rules {
    bool signals[NSIG];
    bool forks, execs, is_raw, is_user_only;
    enum stop_scope fork_scope;
    bool overrides_job_control;
};

struct attachment {
    struct target target;
    struct worker *worker;
    pid_t client_pid; /* its id in the client's pid namespace */
    struct source *end;
    struct watchpoint *watches;
    size_t thread_local_watches;
    bool is_confinement_told; /* see thread_copies.h */
    struct call_stops call_stops;
    /* The client has not attached to it. It is traced only because it runs in the memory of a
     * watched process. */
    bool is_implicit;
    bool knows_sharers; /* every other process in its address space is traced */

    bool seized, is_stopped;
    bool runs_only_named; /* threads that the last Resume did not name stay stopped */
    bool some_stay;       /* some thread's action has `stays` */
    struct stop_rules rules;
    struct resume_action *actions; /* by tid */
    UT_array *pending;             /* stops that the client has yet to be told of */
    UT_hash_handle hh;
};

static inline struct attachment *attachment_of(struct target *target)
{
    return (struct attachment *)target;
}

/* NULL if the process is not attached. */
struct attachment *attachment_find(const struct worker *worker, pid_t pid);

size_t attachment_count_threads(const struct attachment *process);

/* Whether the process is traced, and runs in the same memory as that other tracee. */
bool shares_with(const struct attachment *process, const struct tracee *tracee);
/* Whether the process has to stay traced for the watches of another one in the same memory. */
bool sharers_need_tracing(const struct attachment *process);
