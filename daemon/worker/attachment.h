/* A process that the client has attached to. */
#pragma once

#include "daemon/worker/worker.h"

/* What stops the process, apart from watches. */
struct stop_rules {
    bool signals[NSIG];
    bool forks, execs, is_raw;
    enum stop_scope fork_hold;
    bool overrides_job_control;
};

struct attachment {
    struct target target;
    struct worker *worker;
    pid_t client_pid; /* in the client's pid namespace */
    struct source *end;
    struct watchpoint *watches;
    size_t thread_local_watches;
    /* The client knows nothing of it. It is traced since it runs in a watched process's memory. */
    bool is_implicit;
    bool knows_sharers; /* every other process in its address space is traced */

    bool seized, held;
    bool only_ordered; /* threads without an order stay where they are */
    bool some_stay;    /* an order has `stays` */
    struct stop_rules rules;
    struct resume_action *orders; /* by tid */
    UT_array *due;                /* stops that the client has yet to be told of */
    UT_hash_handle hh;
};

static inline struct attachment *attachment_of(struct target *target)
{
    return (struct attachment *)target;
}

/* NULL if there is none. */
struct attachment *attachment_find(const struct worker *worker, pid_t pid);

size_t attachment_count_threads(const struct attachment *process);

/* Whether the process is traced, and runs in the same memory as that other tracee. */
bool shares_with(const struct attachment *process, const struct tracee *tracee);
/* Whether the process has to stay traced for the watches of another one in the same memory. */
bool sharers_need_tracing(const struct attachment *process);
