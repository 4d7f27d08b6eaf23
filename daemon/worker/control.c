/* The run loop for traced processes: handles their stops, and resumes or steps each thread. */
#include "daemon/worker/control.h"

#include <inttypes.h>

#include "base/clock.h"
#include "daemon/engine/engine.h"
#include "daemon/tracee/idle_threads.h"
#include "daemon/tracee/sigcont_resend.h"
#include "daemon/tracee/step.h"
#include "daemon/tracee/syscall/timeout.h"
#include "daemon/worker/lifecycle.h"
#include "daemon/worker/queue.h"
#include "daemon/worker/resume_actions.h"
#include "daemon/worker/sharers.h"
#include "daemon/worker/stops.h"
#include "daemon/worker/watchpoint.h"

/* How long one run may last before the client's calls get their turn. */
#define RUN_LIMIT (2 * MILLISECOND)

/* Recorded stepping pauses while more than this many bytes are waiting for the client. */
enum { RECORDED_STEPS_DELTA_PACK = 8 << 20 };

/* A thread that has come round within this time is likely to do so again. A round that involves the
 * client takes longer. */
enum { QUICK_STOP_NS = 200000 };

enum progress { PROGRESS_NONE, PROGRESS_LATER, PROGRESS_MADE };

void control_stop_at_hit(const struct probe *probe, pid_t tid, uint64_t address)
{
    struct attachment *process = attachment_of(probe->target);
    const struct watchpoint *watch = watchpoint_find(process->worker, probe->state->watch);
    const struct pending_stop pending = {.tid = tid,
                                         .reason = STOPPED_AT_HIT,
                                         .scope = watch->scope,
                                         .watch = watch->id,
                                         .access = probe->access,
                                         .detail = (int64_t)address};

    array_push(process->pending, &pending);
}

static void handle_stops(struct worker *worker)
{
    for (struct thread *thread; (thread = tracer_next(worker->host.tracer));)
        stop_handle(worker, thread);
}

static void abort_stepping(struct attachment *process, struct thread *thread)
{
    AUTO_FREE char *reason = xasprintf("the instruction at %#" PRIx64 " cannot be stepped: it is "
                                       "unknown, or its code cannot be written",
                                       thread_pc(thread));
    const struct resume_action *action = resume_action_find(process, thread->tid);

    thread->breakpoint_to_pass = 0;
    if (!action || !action->steps) {
        watchpoints_end(process, reason);
        return;
    }
    target_notice(&process->target, "%s", reason);
    resume_actions_stop_process(
        process, &(struct pending_stop){.tid = thread->tid, .reason = STOPPED_BY_REQUEST});
}

static enum progress finish_step(struct attachment *process, struct thread *thread,
                                 enum step_result result)
{
    switch (result) {
    case STEP_DONE:
        step_handle(process, thread);
        break;
    case STEP_IN_CALL:
        if (!thread->waiting)
            thread_resume(thread, true);
        break;
    case STEP_UNKNOWN:
        abort_stepping(process, thread);
        break;
    case STEP_NOTHING:
        break;
    }
    return PROGRESS_MADE;
}

static enum progress step(struct attachment *process, struct thread *thread)
{
    const struct resume_action *action = resume_action_find(process, thread->tid);
    const bool is_stepped = action && action->steps;

    if (is_stepped && action->record &&
        queue_size(process->worker->queue) > RECORDED_STEPS_DELTA_PACK)
        return PROGRESS_LATER;
    thread->skips_calls = false;
    return finish_step(process, thread,
                       thread_step(thread, is_stepped ? action->method : STEP_AUTO));
}

static bool intercept_resume(struct attachment *process, struct thread *thread)
{
    const struct resume_action *action = resume_action_find(process, thread->tid);
    const bool is_stepped = action && action->steps;
    const struct resume_request how = {is_stepped, is_stepped ? action->method : STEP_AUTO};
    enum step_result result;

    return engines_intercept_resume(&process->target, thread, &how, &result) &&
           finish_step(process, thread, result);
}

static bool may_trap(const struct attachment *process, const struct thread *thread)
{
    const struct resume_action *action = resume_action_find(process, thread->tid);

    return thread->was_trapped || tracee_has_traps(thread->tracee) || (action && action->steps) ||
           process->target.uses[BY_STEPPING].probes ||
           process->target.uses[BY_STEPPING].serves_others || process->target.uses[BY_PAGES].data;
}

static bool may_resume(const struct attachment *process, const struct thread *thread)
{
    return !thread->waiting && resume_action_allows(process, thread) &&
           sigtrap_allows_resume(thread);
}

/* While an engine injects calls into a thread, the thread may be killed or get a new stop. */
static bool is_still_ready(const struct thread *thread)
{
    return thread->state == THREAD_STOPPED && !thread->waiting;
}

static bool needs_tracing(const struct attachment *process)
{
    if (sharers_need_tracing(process))
        return true;
    return process->seized || process->thread_local_watches ||
           engines_need_tracing(&process->target) || resume_actions_hold(process);
}

/* If every thread that the client has resumed has exited, no stop would ever come. So the process
 * is reported as stopped, to end the client's wait. */
static enum progress stop_if_none_can_run(struct attachment *process)
{
    struct tracee *tracee = process->target.tracee;
    struct thread *stopped = tracee->stopped;

    if (!(process->runs_only_named || process->some_stay) || !stopped)
        return PROGRESS_NONE;
    /* A thread that waits for Release will run again. */
    for (const struct resume_action *action = process->actions; action; action = action->hh.next)
        if (action->is_stopped)
            return PROGRESS_NONE;
    for (const struct thread *thread = tracee->threads; thread; thread = thread->next)
        if (resume_action_allows(process, thread) &&
            (thread->state != THREAD_BLOCKED || thread->stop.kind == STOP_VFORK))
            return PROGRESS_NONE;
    /* If the whole process is exiting, the stopped threads have been killed too. Their registers
     * can then no longer be read, or they have stopped again to exit. */
    thread_set_state(stopped, THREAD_STOPPED);
    const bool answers = thread_registers(stopped)->known;
    if (tracer_collect(tracee->tracer))
        return PROGRESS_MADE;
    if (!answers || stopped->state != THREAD_STOPPED)
        return PROGRESS_NONE;
    resume_actions_stop_process(process, &(struct pending_stop){.reason = STOPPED_BY_REQUEST});
    return PROGRESS_MADE;
}

static void resume(struct attachment *process, struct thread *thread, unsigned needs)
{
    const uint64_t now = clock_now();

    thread->tracee->tracer->expects_stop |= now - thread->resumed_at < QUICK_STOP_NS;
    thread->resumed_at = now;
    thread_resume(thread, call_stops_decide(process, thread, needs & NEED_CALLS));
    if (thread->skips_calls && thread->tracee->bpf_following != FOLLOWING_GRANTED)
        source_start(process->worker->idle_look, IDLE_LOOK_INTERVAL);
}

/* Takes the next step for one process. That is either one action that may bring new stops, or
 * resuming every thread that needs nothing more. */
static enum progress advance(struct attachment *process)
{
    struct tracee *tracee = process->target.tracee;
    struct thread *stepper = NULL, *next;

    if (process->target.has_aborted) {
        watchpoints_end_aborted(process);
        return PROGRESS_MADE;
    }
    if (!tracee || process->is_stopped)
        return PROGRESS_NONE;
    if (resume_actions_report_pending(process))
        return PROGRESS_MADE;
    if (!needs_tracing(process)) {
        if (process->is_implicit)
            attachment_close(process, "", false);
        else
            attachment_untrace(process, false);
        return PROGRESS_MADE;
    }
    sigcont_preserve(tracee);
    tracee_stop_woken_threads(tracee);
    if (tracee->tracer->waiting)
        return PROGRESS_MADE;
    /* Threads that need the others stopped come first, so that those are not resumed in vain. */
    for (struct thread *thread = tracee->stopped; thread; thread = next) {
        next = thread->next_stopped;
        if (!may_resume(process, thread) || thread_is_held(thread))
            continue;
        if (!sigtrap_protect_action(thread))
            return PROGRESS_MADE;
        if ((may_trap(process, thread) && !sigtrap_restore(thread)) || thread_is_held(thread) ||
            intercept_resume(process, thread))
            return PROGRESS_MADE;
        if (thread_must_step_over(thread) || thread_is_in_kernel_step(thread)) {
            engines_prepare(&process->target, thread);
            return is_still_ready(thread) && !thread_is_held(thread) ? step(process, thread)
                                                                     : PROGRESS_MADE;
        }
        /* An injected call reorders the list, and no thread may be passed over. */
        if (thread->next_stopped != next)
            return PROGRESS_MADE;
    }
    for (struct thread *thread = tracee->stopped; thread; thread = next) {
        const struct resume_action *action = resume_action_find(process, thread->tid);

        next = thread->next_stopped;
        if (!may_resume(process, thread))
            continue;
        const unsigned needs = engines_prepare(&process->target, thread);
        if (!is_still_ready(thread) || process->target.has_aborted)
            return PROGRESS_MADE;
        if (thread_is_held(thread) || (!(needs & NEED_STEP) && !(action && action->steps)))
            resume(process, thread, needs);
        else if (!stepper)
            stepper = thread;
    }
    /* A step moves its thread to the end of the list, so stepped threads take turns. */
    if (!stepper)
        return stop_if_none_can_run(process);
    return is_still_ready(stepper) ? step(process, stepper) : PROGRESS_MADE;
}

static enum progress advance_all(struct worker *worker)
{
    enum progress progress = PROGRESS_NONE;

    for (struct attachment *process = worker->processes, *next; process; process = next) {
        next = process->hh.next;
        /* A stop in the queue is handled first, since it may stop this process or end it. */
        const enum progress made = worker->host.tracer->waiting ? PROGRESS_MADE : advance(process);
        progress = MAX(progress, made);
    }
    return progress;
}

static void run_until_idle(struct worker *worker)
{
    struct tracer *tracer = worker->host.tracer;
    const uint64_t deadline = clock_now() + RUN_LIMIT;
    enum progress progress = PROGRESS_NONE;

    /* tracer_collect returns early at a signal of the program's, so that needs another round
     * too. */
    for (bool again = true, has_collected = false; again;) {
        again = has_collected || (progress != PROGRESS_MADE && tracer_collect(tracer));
        handle_stops(worker);
        const enum progress before = TAKE_AS(progress, advance_all(worker));
        has_collected = progress != PROGRESS_MADE && tracer_collect_expected(tracer);
        again |= has_collected || progress == PROGRESS_MADE || before == PROGRESS_MADE;
        if (again && clock_now() > deadline) {
            source_start(worker->more_to_run, 0);
            return;
        }
    }
    if (progress == PROGRESS_LATER)
        source_start(worker->more_to_run, MILLISECOND);
}

void control_run(struct worker *worker)
{
    for (struct attachment *process = worker->processes, *next; process; process = next) {
        next = process->hh.next;
        if (process->is_implicit && !process->target.tracee)
            attachment_close(process, "", false);
        else if (process->target.has_aborted && !process->target.tracee)
            watchpoints_end_aborted(process);
    }
    if (!worker->host.tracer->tracees)
        return;
    run_until_idle(worker);

    const uint64_t wait = timeouts_enforce(worker->host.tracer);
    if (wait) {
        source_pause(worker->deadline);
        source_start(worker->deadline, wait);
    }
}
