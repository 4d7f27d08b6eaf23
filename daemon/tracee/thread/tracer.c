/* The worker's table of traced threads, and its queue of the stops that are yet to be handled. */
#include "daemon/tracee/thread/tracer.h"

#include <fcntl.h>
#include <utlist.h>

#include "daemon/tracee/thread/tracee.h"

struct tracer *tracer_new(void)
{
    struct tracer *tracer = NEW(struct tracer);

    tracer->early_children = ARRAY_NEW(pid_t);
    tracer->stat_fd = -1;
    return tracer;
}

void tracer_read_stat(struct tracer *tracer, int dir, pid_t tid, char text[STAT_SIZE_MAX])
{
    ssize_t got = tracer->stat_tid == tid ? pread(tracer->stat_fd, text, STAT_SIZE_MAX - 1, 0) : -1;

    if (got < 0) {
        AUTO_FREE char *name = xasprintf("task/%d/stat", tid);

        cleanup_close(&tracer->stat_fd);
        tracer->stat_fd = openat(dir, name, O_RDONLY | O_CLOEXEC);
        tracer->stat_tid = tid;
        got = read(tracer->stat_fd, text, STAT_SIZE_MAX - 1);
    }
    text[MAX(got, 0)] = '\0';
}

struct thread *tracer_find(const struct tracer *tracer, pid_t tid)
{
    struct thread *thread;

    HASH_FIND_INT(tracer->threads, &tid, thread);
    return thread;
}

struct thread *tracer_add_thread(struct tracee *tracee, pid_t tid)
{
    struct thread *thread = NEW(struct thread);

    *thread = (struct thread){.tid = tid,
                              .tracee = tracee,
                              .state = THREAD_RUNNING,
                              .call.number = -1,
                              .event_stop_ttl = 1};
    HASH_ADD_INT(tracee->tracer->threads, tid, thread);
    /* Others rely on the main thread being the first. */
    if (tid == tracee->pid)
        DL_PREPEND(tracee->threads, thread);
    else
        DL_APPEND(tracee->threads, thread);
    return thread;
}

void tracer_free_thread(struct thread *thread)
{
    tracer_dequeue(thread);
    thread_set_state(thread, THREAD_GONE);
    HASH_DEL(thread->tracee->tracer->threads, thread);
    DL_DELETE(thread->tracee->threads, thread);
    free(thread);
}

void tracer_enqueue(struct thread *thread, enum stop_kind kind, int detail)
{
    thread->stop = (struct stop){.kind = kind, .detail = detail};
    if (!thread->waiting)
        DL_APPEND2(thread->tracee->tracer->waiting, thread, prev_waiting, next_waiting);
    thread->waiting = true;
}

void tracer_dequeue(struct thread *thread)
{
    if (thread->waiting)
        DL_DELETE2(thread->tracee->tracer->waiting, thread, prev_waiting, next_waiting);
    thread->waiting = false;
}

struct thread *tracer_next(struct tracer *tracer)
{
    struct thread *thread = tracer->waiting;

    if (thread)
        tracer_dequeue(thread);
    return thread;
}
