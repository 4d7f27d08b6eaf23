/* The worker's table of traced threads, and its queue of the stops that are yet to be handled. */
#pragma once

#include "base/array.h"
#include "daemon/ipc/broker_request.h"
#include "daemon/tracee/thread/thread.h"

struct tracer {
    struct tracee *tracees;
    struct thread *threads; /* those of every tracee, by tid */
    struct thread *waiting; /* the queue: threads whose stop is yet to be handled */
    bool expects_stop; /* a thread that has just been resumed is likely to stop again at once */
    unsigned spin_pause, spins_skipped; /* how rarely we spin for such a stop */
    uint64_t next_deadline;             /* the earliest timeout of a repeated system call, or 0 */
    pid_t stat_tid;                     /* the thread whose `stat` file was read last */
    int stat_fd;                        /* that file */
    UT_array *early_children; /* pids of children that stopped before we saw their parent's fork */
    /* Called while an exiting thread still has its memory. May be NULL. */
    void (*on_exiting)(void *context, const struct thread *thread);
    /* Asks what BPF saw at the entry of the thread's interrupted call. Zero if it saw nothing. */
    struct call_start (*find_call_start)(void *context, const struct thread *thread);
    void *context;
};

/* Free it with tracer_free, which detaches from every process first. */
struct tracer *tracer_new(void);

/* Records why the thread has stopped, and puts it in the queue unless it is there already. */
void tracer_enqueue(struct thread *thread, enum stop_kind kind, int detail);
/* Takes the thread with the oldest stop from the queue, or returns NULL. If the stop is STOP_GONE,
 * the caller frees the thread. */
struct thread *tracer_next(struct tracer *tracer);
/* Takes the thread out of the queue, because its stop has been dealt with. */
void tracer_dequeue(struct thread *thread);

enum { STAT_SIZE_MAX = 1200 };

/* Reads a thread's `stat` file, or gives "". The file stays open, so asking again is quick. */
void tracer_read_stat(struct tracer *tracer, int dir, pid_t tid, char text[STAT_SIZE_MAX]);

/* NULL if we do not trace that thread. */
struct thread *tracer_find(const struct tracer *tracer, pid_t tid);
/* Makes the record of a thread that is running. The tracee owns it. */
struct thread *tracer_add_thread(struct tracee *tracee, pid_t tid);
/* Frees the record. It does not detach from the thread. */
void tracer_free_thread(struct thread *thread);
