/* Every wait goes through here: a wait status becomes a typed stop, in a queue. */
#pragma once

#include "base/array.h"
#include "daemon/tracee/thread/thread.h"

struct tracer {
    struct tracee *tracees;
    struct thread *threads; /* of them all, by id */
    struct thread *waiting;
    bool expects_stop; /* a thread has been let go that is likely to be back at once */
    unsigned spin_pause, spins_skipped;
    uint64_t next_deadline; /* no call's comes before this; 0 if none has one */
    pid_t stat_tid;
    int stat_fd;              /* of the thread that was asked about last */
    UT_array *early_children; /* that stopped before their parent's fork was heard of */
};

struct tracer *tracer_new(void);
/* Lets every process go. */
void tracer_free(struct tracer *tracer);

/* The name of a worker that has lost its client, and stays only until the function below is false.
 */
#define FINISHING_TRACER_NAME "debugd-finish"
/* Whether some thread is traced because it has the rest of a write to make. */
bool tracer_is_finishing_calls(const struct tracer *tracer);

/* Queues the stops that have happened. False if there were none. */
bool tracer_collect(struct tracer *tracer);
/* The same, but waits a moment if a stop is expected. That is cheaper than the event loop. */
bool tracer_linger(struct tracer *tracer);
/* Blocks until one more thread has been heard of. */
void tracer_wait(struct tracer *tracer);

/* The thread with the oldest stop, or NULL. After STOP_GONE, the caller frees it. */
struct thread *tracer_next(struct tracer *tracer);
/* Takes a stop out of the queue, since it has been dealt with. */
void tracer_dismiss(struct thread *thread);

enum { STAT_SIZE_MAX = 1200 };

/* A thread's `stat` file, or "". It is quick for the same thread as last time. */
void tracer_read_stat(struct tracer *tracer, int dir, pid_t tid, char text[STAT_SIZE_MAX]);

struct thread *tracer_find(const struct tracer *tracer, pid_t tid);
struct thread *tracer_add_thread(struct tracee *tracee, pid_t tid);
void tracer_free_thread(struct thread *thread);
