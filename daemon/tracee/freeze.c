/* Stops the threads of a traced process, and waits until they have stopped. */
#include "daemon/tracee/freeze.h"

#include <utlist.h>

#include "base/clock.h"
#include "base/proc.h"
#include "daemon/tracee/diverted_signals.h"
#include "daemon/tracee/syscall/state.h"
#include "daemon/tracee/wait.h"

#define UNINTERRUPTIBLE_PATIENCE (100 * MILLISECOND)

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

/* A thread that has been asked to stop does so before it runs any more code. So if it is in an
 * uninterruptible system call, it is as good as stopped. */
static void pass_over_uninterruptible(const struct tracee *tracee, enum freeze how)
{
    for (struct thread *thread = tracee->threads; thread; thread = thread->next)
        if (needs_stopping(thread, how) && thread->interrupted && !thread->restart.phase &&
            proc_stat(tracee->dir, thread->tid, STAT_STATE) == 'D' &&
            thread_peek_call(thread, &(struct system_call){0})) {
            thread_set_state(thread, THREAD_BLOCKED);
            thread->is_uninterruptible = true;
        }
}

/* Slots that ptrace has set can be cleared only in a stopped thread. And a thread whose calls are
 * followed is not in one, unless all threads are to stop. */
static bool may_pass_over(const struct tracee *tracee, enum freeze how)
{
    return !tracee->has_trapping_slots && (how == FREEZE_ALL || tracee->has_unfollowed_threads);
}

static void await_stop(struct thread *thread, enum freeze how, bool passes_over)
{
    const struct tracee *tracee = thread->tracee;

    while (passes_over && needs_stopping(thread, how))
        if (!tracer_wait_at_most(tracee->tracer, 0, UNINTERRUPTIBLE_PATIENCE))
            pass_over_uninterruptible(tracee, how);
    wait_until_frozen(thread, how);
    thread->has_missed_freeze |= thread->state == THREAD_BLOCKED;
}

static void freeze_one(struct thread *thread, bool passes_over)
{
    if (needs_stopping(thread, FREEZE_ALL)) {
        thread_interrupt(thread);
        tracer_wait_at_most(thread->tracee->tracer, thread->tid, MILLISECOND);
    }
    await_stop(thread, FREEZE_ALL, passes_over);
}

void thread_freeze(struct thread *thread)
{
    freeze_one(thread, may_pass_over(thread->tracee, FREEZE_ALL));
}

void thread_freeze_without_slots(struct thread *thread)
{
    freeze_one(thread, true);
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
        await_stop(thread, how, may_pass_over(tracee, how));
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

void tracee_await_uninterruptible(const struct tracee *tracee)
{
    for (const struct thread *thread = tracee->threads; thread; thread = thread->next)
        while (thread->state == THREAD_BLOCKED && thread->is_uninterruptible)
            tracer_wait(tracee->tracer);
}

/* The kernel queues even an ignored signal for a traced process, and wakes one thread to take it.
 * If a thread that we resume took it first, the woken one would leave its call with EINTR and never
 * stop. So it is stopped first.
 *
 * A thread that takes such signals with no stop of its own can only be met by following every call,
 * for which each thread has to stop once. */
void tracee_stop_woken_threads(struct tracee *tracee)
{
    if (!tracee->has_unfollowed_threads)
        return;
    if (diversion_is_likely(tracee))
        tracee_freeze(tracee, FREEZE_CODE);
    else if (tracee->stopped && tracee->threads->next &&
             thread_find_queued(tracee->stopped, QUEUE_OF_PROCESS, UINT64_MAX, NULL, NULL) &&
             (proc_signals(tracee->dir, tracee->pid, "ShdPnd") &
              ~thread_signal_mask(tracee->stopped)))
        tracee_freeze(tracee, FREEZE_BUSY);
}
