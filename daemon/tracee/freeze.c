/* Stops the threads of a traced process, and waits until they have stopped. */
#include "daemon/tracee/freeze.h"

#include <utlist.h>

#include "base/proc.h"
#include "daemon/tracee/syscall/state.h"
#include "daemon/tracee/wait.h"

static bool needs_stopping(const struct thread *thread, enum freeze how)
{
    if (how == FREEZE_BUSY)
        return thread->state == THREAD_RUNNING && thread->interrupted;
    return thread->state == THREAD_RUNNING ||
           (how == FREEZE_ALL &&
            (thread->state == THREAD_IN_CALL || thread->state == THREAD_LISTENING));
}

void wait_until_frozen(struct thread *thread, enum freeze how)
{
    while (needs_stopping(thread, how))
        tracer_wait(thread->tracee->tracer);
}

static void freeze_threads(struct tracee *tracee, enum freeze how)
{
    struct thread *thread;

    DL_FOREACH (tracee->threads, thread)
        if (how == FREEZE_BUSY ? thread->state == THREAD_RUNNING &&
                                     proc_stat(tracee->dir, thread->tid, STAT_STATE) != 'S'
                               : needs_stopping(thread, how))
            thread_interrupt(thread);
    DL_FOREACH (tracee->threads, thread)
        wait_until_frozen(thread, how);
}

void tracee_freeze(struct tracee *tracee, enum freeze how)
{
    for (struct tracee *each = tracee->tracer->tracees; each; each = each->next)
        if (each == tracee || (how == FREEZE_CODE && each->breakpoints == tracee->breakpoints))
            freeze_threads(each, how);
    /* A thread that calls exec takes over the main thread's record, which the loop may have
     * passed. */
    if (tracee->threads)
        wait_until_frozen(tracee->threads, how);
    tracee->has_unfollowed_threads &= how == FREEZE_BUSY;
}

/* The kernel queues even an ignored signal for a traced process, and wakes one thread to take it.
 * If a thread that we resume took it first, the woken one would leave its call with EINTR and never
 * stop. So it is stopped first. */
void tracee_stop_woken_threads(struct tracee *tracee)
{
    if (tracee->has_unfollowed_threads && !tracee->overrides_job_control && tracee->stopped &&
        tracee->threads->next &&
        thread_find_queued(tracee->stopped, QUEUE_OF_PROCESS, UINT64_MAX, NULL, NULL) &&
        (proc_signals(tracee->dir, tracee->pid, "ShdPnd") & ~thread_signal_mask(tracee->stopped)))
        tracee_freeze(tracee, FREEZE_BUSY);
}
