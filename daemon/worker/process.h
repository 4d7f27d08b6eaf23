/* A process that the client has attached to. */
#pragma once

#include "daemon/worker/worker.h"

/* What stops the process, apart from watches. */
struct stop_rules {
    bool signals[NSIG];
    bool forks, execs, is_raw;
    enum hold fork_hold;
    bool overrides_job_control;
};

struct process {
    struct target target;
    struct worker *worker;
    pid_t client_pid; /* in the client's pid namespace */
    struct source *end;
    struct watch *watches;
    size_t thread_local_watches;
    /* The client knows nothing of it. It is traced since it runs in a watched process's memory. */
    bool is_stray;
    bool knows_sharers; /* every other process in its address space is traced */

    bool seized, held;
    bool only_ordered; /* threads without an order stay where they are */
    bool some_stay;    /* an order has `stays` */
    struct stop_rules rules;
    struct order *orders; /* by tid */
    UT_array *due;        /* stops that the client has yet to be told of */
    UT_hash_handle hh;
};

static inline struct process *process_of(struct target *target)
{
    return (struct process *)target;
}

/* Has the broker check the proof, which may be NULL if the worker is to open it for `pid`. */
MUST_USE struct error *process_attach(struct worker *worker, pid_t pid, const struct fd_list *proof,
                                      struct process **process);
MUST_USE struct error *process_attach_machine(struct worker *worker, struct process **process);
/* For a child that the kernel has attached to us. With no `rules` it is a stray. */
MUST_USE struct error *process_adopt(struct worker *worker, struct tracee *tracee,
                                     const struct stop_rules *rules);
/* NULL if there is none. */
struct process *process_find(const struct worker *worker, pid_t pid);

/* Undoes Seize, Interrupt and Resume. It stays traced only if a watch needs that. */
void process_unseize(struct process *process);
/* Forgets the stops that the client has not been told of, and lets go of the children in them. */
void process_drop_due_stops(struct process *process);
/* Stops tracing it; its watches must not need that. */
void process_untrace(struct process *process, bool leave_stopped);
/* As process_detach, but it stays on as a stray if it would run into the watches of another process
 * in the same memory. */
void process_dismiss(struct process *process);
/* These end its watches, and free it. */
void process_detach(struct process *process, const char *reason, bool leave_stopped);
void process_ended(struct process *process, int status);

size_t process_count_threads(const struct process *process);
