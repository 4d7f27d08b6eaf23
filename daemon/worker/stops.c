/* Acts on one stop or one step of a thread: tells the engines, follows forks and execs, and notes
 * what the client is to be told. */
#include "daemon/worker/stops.h"

#include "base/crash.h"
#include "daemon/engine/engine.h"
#include "daemon/engine/mappings.h"
#include "daemon/tracee/signal_forwarding.h"
#include "daemon/worker/lifecycle.h"
#include "daemon/worker/resume_actions.h"
#include "daemon/worker/thread_copies.h"
#include "daemon/worker/yield.h"

static void add_pending_stop(struct attachment *process, const struct thread *thread,
                             enum stop_reason reason, enum stop_scope scope)
{
    const struct pending_stop pending = {
        .tid = thread->tid,
        .reason = reason,
        .scope = scope,
        .detail = reason == STOPPED_AFTER_STEP ? 0 : thread->stop.detail};

    array_push(process->pending, &pending);
}

static void record_step(const struct attachment *process, struct thread *thread)
{
    const struct step *step = &thread->step;
    struct step_event record = {.event = {.size = sizeof record, .type = EVENT_STEP},
                                .tid = thread->tid,
                                .method = step->method,
                                .signal = step->signal,
                                .pc = step->pc,
                                .registers = *thread_registers(thread)};

    memcpy(record.code, step->code, sizeof record.code);
    /* Only a system call can have mapped new code. */
    if (thread->stop.ends_step)
        mappings_send(process->target.mappings, UINT64_MAX);
    target_emit(&process->target, &record.event);
}

void step_handle(struct attachment *process, struct thread *thread)
{
    struct resume_action *action = resume_action_find(process, thread->tid);

    engines_on_step(&process->target, thread);
    if (!action || !action->steps || thread->step.partial)
        return;
    if (action->record)
        record_step(process, thread);
    if (action->end)
        action->steps = thread_pc(thread) - action->start < action->end - action->start;
    else if (action->steps != STEPS_WITHOUT_END)
        action->steps--;
    if (!action->steps)
        add_pending_stop(process, thread, STOPPED_AFTER_STEP, STOP_SCOPE_PROCESS);
}

static void handle_fork(struct attachment *process, struct thread *thread)
{
    struct tracee *child = tracee_find(thread->tracee->tracer, thread->stop.detail);

    if (!child)
        return;
    const bool shares_memory = child->breakpoints == thread->tracee->breakpoints;
    /* gdb assumes that a forked child has memory of its own, so it is not told of this one. */
    const bool is_hidden = process->rules.is_raw && thread->stop.kind == STOP_FORK && shares_memory;
    bool is_followed = process->rules.forks && !is_hidden;
    AUTO(error_free)
    struct error *error =
        is_followed ? attachment_adopt(process->worker, child, &process->rules) : NULL;

    if (error) {
        is_followed = false;
        target_notice(&process->target, "child %d is not followed: %s", child->pid, error->message);
    }
    if (is_followed) {
        add_pending_stop(process, thread,
                         thread->stop.kind == STOP_VFORK ? STOPPED_AT_VFORK : STOPPED_AT_FORK,
                         process->rules.fork_scope);
        /* The child's own watches report its writes, so they are not attributed to this call. */
        thread->call.number = -1;
    } else if (shares_memory) {
        /* We detach before it runs, unless a breakpoint or an engine needs it to be traced. */
        error_free(attachment_adopt(process->worker, child, NULL));
    } else {
        tracee_release(child, false);
        return;
    }

    struct attachment *adopted = attachment_find(process->worker, child->pid);
    adopted->target.reports_crashes = is_followed && process->target.reports_crashes;
    adopted->knows_sharers = !shares_memory || process->knows_sharers;
    if (shares_memory)
        engines_share_memory(&process->target, &adopted->target);
}

static void handle_exec(struct attachment *process, struct thread *thread)
{
    const bool follows_mappings = process->target.mappings;

    process->knows_sharers = true;
    resume_actions_allow_all(process);
    watchpoints_end(process, ENDED_BY_EXEC);
    mappings_free(TAKE(process->target.mappings));
    target_reload(&process->target);
    process->target.stack_gap = 0;
    /* Its address space is new, which spares a search of /proc. */
    process->knows_sharers = true;
    if (follows_mappings)
        process->target.mappings = mappings_new(&process->target, engines_flush);
    if (!yield_for_privileges(process, thread) && process->rules.execs)
        add_pending_stop(process, thread, STOPPED_AT_EXEC, STOP_SCOPE_PROCESS);
}

static void handle_end(struct attachment *process, struct thread *thread)
{
    struct tracee *tracee = thread->tracee;
    const int status = thread->stop.detail;

    thread_copies_remove(process, thread->tid);
    resume_action_remove(process, thread->tid);
    tracer_free_thread(thread);
    if (!tracee->threads)
        attachment_ended(process, status);
}

static void stop_tracing(struct thread *thread)
{
    struct tracee *tracee = thread->tracee;

    thread_detach(thread);
    if (!tracee->threads)
        tracee_free(tracee);
}

static bool stops_for_signal(const struct attachment *process, const struct thread *thread)
{
    const struct resume_action *action = resume_action_find(process, thread->tid);

    return process->rules.signals[thread->stop.detail] ||
           (process->rules.is_raw && action && action->steps);
}

/* Before the kernel sends the signal of a fault, it resets a handler that is blocked or ignored. */
bool stop_is_crash(const struct attachment *process, const struct thread *thread)
{
    const int dir = process->target.dir, signal = (int)thread->stop.detail;

    return process->target.reports_crashes && thread->stop.kind == STOP_SIGNAL &&
           signal_is_crash(signal) &&
           !((proc_signals(dir, thread->tid, "SigCgt") |
              proc_signals(dir, thread->tid, "SigIgn")) >>
                 (signal - 1) &
             1);
}

void stop_handle(struct worker *worker, struct thread *thread)
{
    struct attachment *process = attachment_find(worker, thread->tracee->pid);

    if (thread->tracee->is_detaching) {
        stop_tracing(thread);
        return;
    }
    /* This is a child that was killed before its parent's fork was handled. */
    if (!process)
        return;

    /* Other clients hold a thread for a moment, but a debugger may never resume it. */
    struct thread *addressee = signal_find_addressee(thread);
    if (addressee &&
        (!process->rules.overrides_job_control || resume_action_allows(process, addressee)))
        signal_forward(thread, addressee);
    /* It has been killed meanwhile, and that stop is in the queue. */
    if (thread->waiting)
        return;
    engines_on_stop(&process->target, thread);

    /* The stop is read only now, since an engine changes it if it has caused the signal itself. */
    const struct stop stop = thread->stop;
    if (stop.ends_step)
        step_handle(process, thread);
    if ((TAKE_AS(thread->has_missed_freeze, false) && stop.kind != STOP_EXEC) ||
        stop.kind == STOP_BORN)
        thread_copies_add(process, thread);

    switch (stop.kind) {
    case STOP_BREAKPOINT:
        thread->breakpoint_to_pass = thread_pc(thread);
        break;
    case STOP_SIGNAL:
        if (stop_is_crash(process, thread))
            add_pending_stop(process, thread, STOPPED_AT_CRASH, STOP_SCOPE_PROCESS);
        else if (stops_for_signal(process, thread))
            add_pending_stop(process, thread, STOPPED_BY_SIGNAL, STOP_SCOPE_PROCESS);
        break;
    case STOP_CALL_ENTRY:
        yield_before_hidden_fork(process, thread);
        yield_to_other_tracer(worker, thread);
        break;
    case STOP_FORK:
    case STOP_VFORK:
        handle_fork(process, thread);
        break;
    case STOP_VFORK_DONE:
        if (process->rules.forks && process->rules.fork_scope == STOP_SCOPE_PROCESS)
            add_pending_stop(process, thread, STOPPED_AFTER_VFORK, STOP_SCOPE_PROCESS);
        break;
    case STOP_EXEC:
        handle_exec(process, thread);
        break;
    case STOP_GONE:
        handle_end(process, thread);
        break;
    default:
        break;
    }
}
