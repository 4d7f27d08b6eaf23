/* Stops the threads of a traced process, and waits until they have stopped. */
#include "daemon/tracee/freeze.h"

#include <utlist.h>

#include "base/proc.h"
#include "daemon/tracee/resume.h"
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

void thread_report_queued_trap(struct thread *thread)
{
    while (thread->state == THREAD_STOPPED && thread->stop.kind == STOP_PAUSED && !thread->signal &&
           !thread->in_call && !thread->in_job_stop && thread_has_our_signal(thread)) {
        thread_continue(thread, PTRACE_CONT);
        wait_until_frozen(thread, FREEZE_ALL);
    }
}

void thread_report_our_signals(struct thread *thread)
{
    if (thread->waiting)
        thread_report_queued_trap(thread);
}

static void freeze_threads(struct tracee *tracee, enum freeze how)
{
    struct thread *thread;

    DL_FOREACH (tracee->threads, thread)
        if (how == FREEZE_BUSY ? thread->state == THREAD_RUNNING &&
                                     proc_stat(tracee->dir, thread->tid, STAT_STATE) != 'S'
                               : needs_stopping(thread, how))
            thread_interrupt(thread);
    DL_FOREACH (tracee->threads, thread) {
        wait_until_frozen(thread, how);
        if (how == FREEZE_ALL)
            thread_report_our_signals(thread);
    }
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

static bool is_any_signal(UNUSED const siginfo_t *info)
{
    return true;
}

/* The kernel queues even an ignored signal for a traced process, and wakes one thread to take it.
 * If a thread that we resume took it first, the woken one would leave its call with EINTR and never
 * stop. So it is stopped first. */
void tracee_stop_woken_threads(struct tracee *tracee)
{
    siginfo_t info;

    if (tracee->has_unfollowed_threads && !tracee->overrides_job_control && tracee->stopped &&
        tracee->threads->next &&
        thread_find_queued(tracee->stopped, QUEUE_OF_PROCESS, is_any_signal, &info) &&
        (proc_signals(tracee->dir, tracee->pid, "ShdPnd") & ~thread_signal_mask(tracee->stopped)))
        tracee_freeze(tracee, FREEZE_BUSY);
}
