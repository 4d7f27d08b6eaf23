/* Every wait goes through here: a wait status becomes a typed stop, in a queue. */
#pragma once

#include "base/array.h"
#include "daemon/tracee/thread.h"

struct tracer {
    struct tracee *tracees;
    struct thread *threads; /* of them all, by id */
    struct thread *waiting;
    UT_array *early_children; /* that stopped before their parent's fork was heard of */
};

struct tracer *tracer_new(void);
/* Lets every process go. */
void tracer_free(struct tracer *tracer);

/* Queues the stops that have happened. False if there were none. */
bool tracer_collect(struct tracer *tracer);
/* Blocks until one more thread has been heard of. */
void tracer_wait(struct tracer *tracer);

/* The thread with the oldest stop, or NULL. After STOP_GONE, the caller frees it. */
struct thread *tracer_next(struct tracer *tracer);
/* Takes a stop out of the queue, since it has been dealt with. */
void tracer_dismiss(struct thread *thread);

struct thread *tracer_find(const struct tracer *tracer, pid_t tid);
struct thread *tracer_add_thread(struct tracee *tracee, pid_t tid);
void tracer_free_thread(struct thread *thread);
