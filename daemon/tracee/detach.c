/* Detaches from a traced process, and leaves nothing of ours behind in it. */
#include "daemon/tracee/detach.h"

#include <utlist.h>

#include "base/clock.h"
#include "daemon/tracee/addressees.h"
#include "daemon/tracee/freeze.h"
#include "daemon/tracee/resume.h"
#include "daemon/tracee/sigcont_resend.h"
#include "daemon/tracee/sigtrap_state.h"
#include "daemon/tracee/step.h"
#include "daemon/tracee/syscall/completion_wait.h"
#include "daemon/tracee/syscall/restart.h"
#include "daemon/tracee/syscall/short_io.h"
#include "daemon/tracee/syscall/socket_error.h"
#include "daemon/tracee/syscall/state.h"
#include "daemon/tracee/syscall/timeout.h"
#include "daemon/tracee/wait.h"

#define VFORK_PATIENCE (100 * MILLISECOND)

/* Detaching wakes a thread as a signal would. A call that it was entering would fail with EINTR or
 * return short, with nobody left to repair that. So that happens now, while it is still traced. */
static void pass_call_entry(struct thread *thread)
{
    if (!restart_is_needed_if_interrupted(thread))
        return;
    thread_continue(thread, PTRACE_SYSCALL);
    thread_freeze_without_slots(thread);
}

static void prepare_to_detach(struct thread *thread)
{
    pass_call_entry(thread);
    /* A SIGSTOP of ours may be queued behind a signal or the return of a call. It would stop the
     * program once we have detached. */
    while (thread->state == THREAD_STOPPED && !thread->in_call && thread_has_our_stop(thread)) {
        thread_interrupt(thread);
        thread_continue(thread, PTRACE_CONT);
        wait_until_frozen(thread, FREEZE_ALL);
    }
    if (thread->state == THREAD_STOPPED && thread->was_trapped)
        sigtrap_restore(thread);
}

/* The kernel attaches a new child to us. If the fork has not been handled, nobody wants it. */
static void detach_from_child(const struct thread *parent)
{
    const bool forked = parent->stop.kind == STOP_FORK || parent->stop.kind == STOP_VFORK;
    struct tracee *child = forked ? tracee_find(parent->tracee->tracer, parent->stop.detail) : NULL;

    if (child)
        tracee_release(child, false);
}

/* Whether the thread is half-way through a transfer that we must complete. A signal handler or job
 * control would cut the call short in an untraced program too. */
static bool has_bytes_to_move(struct thread *thread)
{
    if (thread->state != THREAD_STOPPED || thread->in_job_stop)
        return false;
    restart_before_signal(thread);
    return thread->restart.phase == RESTART_REST_ENTERED || socket_error_has_signal(thread) ||
           (thread_has_bytes_left(thread) && !thread->tracee->detaches_at_once &&
            !call_waits_for_completions(thread->tracee->arch, thread->restart.call.number));
}

void thread_detach(struct thread *thread)
{
    if (has_bytes_to_move(thread)) {
        tracer_dequeue(thread);
        thread_resume(thread, true);
        return;
    }
    detach_from_child(thread);
    if (thread->state == THREAD_STOPPED) {
        timeout_shorten(thread);
        thread_continue(thread, PTRACE_DETACH);
    }
    if (thread->state == THREAD_BLOCKED)
        tracer_dequeue(thread);
    else
        tracer_free_thread(thread);
}

/* A thread that enters a part of ours stays traced, and so is not interrupted again. */
void thread_release(struct thread *thread)
{
    if (thread->restart.phase != RESTART_REST_ENTERED)
        prepare_to_detach(thread);
    thread_detach(thread);
}

static void detach_each(const UT_array *threads)
{
    ARRAY_FOREACH (struct thread *const, thread, threads)
        thread_detach(*thread);
}

/* See addressees.h for the order. An addressee that is detached can still be woken for another one,
 * so those whose calls would then fail with EINTR are the last of the addressees. Of these the main
 * thread is the very last, since ignored signals other than SIGCHLD are rare. */
static void detach_stopped(struct tracee *tracee)
{
    AUTO(array_free) UT_array *addressees = ARRAY_NEW(struct thread *);
    AUTO(array_free) UT_array *late_addressees = ARRAY_NEW(struct thread *);
    AUTO(array_free) UT_array *others = ARRAY_NEW(struct thread *);
    struct thread *late_main_thread = NULL;

    for (struct thread *thread = tracee->threads; thread; thread = thread->next) {
        if (thread->is_detached)
            thread_set_state(thread, THREAD_GONE);
        if (thread->state != THREAD_STOPPED && thread->state != THREAD_GONE)
            continue;
        /* If its stop was a fork that has been handled, the child is not ours to release. */
        if (!thread->waiting)
            thread->stop.kind = STOP_PAUSED;
        if (!tracee->threads->next || !thread_is_addressee(tracee, thread->tid))
            array_push(others, &thread);
        else if (thread->restart.phase && thread->tid == tracee->pid)
            late_main_thread = thread;
        else
            array_push(thread->restart.phase ? late_addressees : addressees, &thread);
    }
    if (late_main_thread)
        array_push(late_addressees, &late_main_thread);
    detach_each(addressees);
    detach_each(late_addressees);
    detach_each(others);
}

static void prepare_each(const struct tracee *tracee)
{
    for (struct thread *thread = tracee->threads; thread; thread = thread->next)
        prepare_to_detach(thread);
}

void tracee_detach_stopped(struct tracee *tracee)
{
    prepare_each(tracee);
    detach_stopped(tracee);
}

/* A thread cannot be detached while it waits for its vfork child, whose SIGCHLD would then wake one
 * that is. Such a child usually calls exec at once, unless it needs us or another thread. */
static void await_vfork_parents(const struct tracee *tracee)
{
    const uint64_t deadline = clock_now() + VFORK_PATIENCE;

    for (const struct thread *thread = tracee->threads; thread; thread = thread->next)
        while (tracee->stopped && thread->state == THREAD_BLOCKED &&
               thread->stop.kind == STOP_VFORK &&
               !tracee_find(tracee->tracer, thread->stop.detail) && clock_now() < deadline)
            tracer_wait_at_most(tracee->tracer, 0, VFORK_PATIENCE / 10);
}

void tracee_finish_kernel_steps(struct tracee *tracee)
{
    enum { TRIES = 4 };

    for (struct thread *thread = tracee->threads; thread; thread = thread->next)
        for (int i = 0; i < TRIES && thread_is_in_kernel_step(thread); i++)
            thread_step(thread, STEP_AUTO);
}

/* The thread whose trap reset the action may not have been able to put it back. */
static void restore_sigtrap_action(const struct tracee *tracee)
{
    for (struct thread *thread = tracee->threads; thread; thread = thread->next)
        if (thread->state == THREAD_STOPPED && tracee->sigtrap_state.may_be_reset)
            sigtrap_restore(thread);
}

void tracee_detach(struct tracee *tracee, bool leave_stopped)
{
    struct thread *thread;

    tracee->is_detaching = true;
    tracee->detaches_at_once |= leave_stopped;
    tracee_freeze(tracee, FREEZE_ALL);
    await_vfork_parents(tracee);
    tracee_finish_kernel_steps(tracee);
    /* Some threads can make calls for us only before this, and others only after it. */
    restore_sigtrap_action(tracee);
    prepare_each(tracee);
    restore_sigtrap_action(tracee);
    breakpoints_free(tracee->breakpoints);
    tracee->breakpoints = breakpoints_new(tracee->arch, tracee->dir);
    if (!leave_stopped)
        sigcont_hand_back(tracee);
    /* Each thread gets a SIGSTOP of its own, so that none runs an instruction before it stops. */
    DL_FOREACH (leave_stopped ? tracee->threads : NULL, thread)
        tgkill(tracee->pid, thread->tid, SIGSTOP);
    detach_stopped(tracee);
}

void tracee_release(struct tracee *tracee, bool leave_stopped)
{
    tracee_detach(tracee, leave_stopped);
    if (!tracee->threads)
        tracee_free(tracee);
}

bool tracer_is_finishing_calls(const struct tracer *tracer)
{
    for (const struct thread *thread = tracer->threads; thread; thread = thread->hh.next)
        if (thread->restart.phase >= RESTART_REST_DUE && thread->state != THREAD_GONE &&
            thread->state != THREAD_BLOCKED)
            return true;
    return false;
}

void tracer_free(struct tracer *tracer)
{
    if (!tracer)
        return;
    while (tracer->tracees) {
        tracer->tracees->detaches_at_once = true;
        tracee_detach(tracer->tracees, false);
        tracee_free(tracer->tracees);
    }
    array_free(tracer->early_children);
    cleanup_close(&tracer->stat_fd);
    free(tracer);
}
