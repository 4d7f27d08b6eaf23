/* Keeps what the client has told each thread to do, and reports stops to the client. */
#include "daemon/worker/resume_actions.h"

#include <utlist.h>

#include "base/hash.h"
#include "daemon/engine/engine.h"
#include "daemon/engine/inline.h"
#include "daemon/worker/watchpoint.h"

struct resume_action *resume_action_find(const struct attachment *process, pid_t tid)
{
    struct resume_action *action;

    HASH_FIND_INT(process->actions, &tid, action);
    return action;
}

struct resume_action *resume_action_of(struct attachment *process, pid_t tid)
{
    struct resume_action *action = resume_action_find(process, tid);

    if (!action) {
        action = NEW(struct resume_action);
        action->tid = tid;
        HASH_ADD_INT(process->actions, tid, action);
    }
    return action;
}

/* Drops the unreported stops of one thread, or of every thread if `tid` is 0. */
static void drop_pending_stops(struct attachment *process, pid_t tid, bool only_steps)
{
    for (size_t i = utarray_len(process->pending); i-- > 0;) {
        const struct pending_stop *pending =
            &ARRAY_DATA(const struct pending_stop, process->pending)[i];

        if ((!tid || pending->tid == tid) && (!only_steps || pending->reason == STOPPED_AFTER_STEP))
            array_erase(process->pending, i);
    }
}

void resume_action_forget_step(struct attachment *process, pid_t tid)
{
    drop_pending_stops(process, tid, true);
}

void resume_action_remove(struct attachment *process, pid_t tid)
{
    struct resume_action *action = resume_action_find(process, tid);

    drop_pending_stops(process, tid, false);
    if (action)
        HASH_DEL(process->actions, action);
    free(action);
}

void resume_actions_clear(struct attachment *process)
{
    HASH_FREE(process->actions, free);
}

void resume_actions_allow_all(struct attachment *process)
{
    for (struct resume_action *action = process->actions; action; action = action->hh.next)
        action->stays = false;
    process->runs_only_named = process->some_stay = false;
}

void resume_actions_expire(struct attachment *process)
{
    for (struct resume_action *action = process->actions; action; action = action->hh.next) {
        action->runs = false;
        action->steps = 0;
    }
    drop_pending_stops(process, 0, true);
    resume_actions_allow_all(process);
}

bool resume_action_allows(const struct attachment *process, const struct thread *thread)
{
    const struct resume_action *action = resume_action_find(process, thread->tid);

    if (action && (action->is_stopped || action->stays))
        return false;
    return (action && action->runs) || !process->runs_only_named;
}

bool resume_actions_hold(const struct attachment *process)
{
    for (const struct resume_action *action = process->actions; action; action = action->hh.next)
        if (action->is_stopped || action->stays || action->steps)
            return true;
    return false;
}

bool resume_actions_signal_is_pending(const struct attachment *process, pid_t tid)
{
    ARRAY_FOREACH (const struct pending_stop, pending, process->pending)
        if (pending->tid == tid && pending->reason == STOPPED_BY_SIGNAL)
            return true;
    return false;
}

static void report_stop(struct attachment *process, struct thread *thread,
                        const struct pending_stop *pending)
{
    struct stop_event stop = {
        .event = {.size = sizeof stop, .type = EVENT_STOP, .watch = pending->watch},
        .tid = thread ? thread->tid : 0,
        .reason = pending->reason,
        .detail = pending->detail};

    if (thread)
        stop.registers = *thread_registers(thread);
    engines_flush(&process->target);
    watchpoints_release_hits(process->worker);
    target_emit(&process->target, &stop.event);
}

/* The thread to name in a stop that no thread has caused: one that was running, and if possible the
 * main thread. */
static struct thread *thread_to_report(const struct attachment *process)
{
    const struct tracee *tracee = process->target.tracee;
    struct thread *found = NULL;

    for (struct thread *thread = tracee->stopped; thread; thread = thread->next_stopped)
        if (resume_action_allows(process, thread) && (!found || thread->tid == tracee->pid))
            found = thread;
    return found ?: tracee->stopped;
}

void resume_actions_stop_process(struct attachment *process, const struct pending_stop *stop)
{
    struct tracee *tracee = process->target.tracee;

    tracee_freeze(tracee, FREEZE_ALL);
    /* A debugger is to see the program's own code and mappings. */
    inline_withdraw(&process->target);
    process->is_stopped = true;

    report_stop(process,
                stop->tid ? tracer_find(tracee->tracer, stop->tid) : thread_to_report(process),
                stop);
}

/* Whether an unreported hit still has a watch. A debugger removes its breakpoints at each stop, and
 * inserts them again before it resumes. A hit that has waited meanwhile belongs to the new watch at
 * the same address. */
static bool still_applies(const struct attachment *process, struct thread *thread,
                          struct pending_stop *pending)
{
    const struct watchpoint *watch;

    if (pending->reason != STOPPED_AT_HIT || watchpoint_find(process->worker, pending->watch))
        return true;
    if (pending->access == ACCESS_EXECUTE && thread_pc(thread) != (uint64_t)pending->detail)
        return false;
    DL_FOREACH (process->watches, watch) {
        const struct probe_state *state = &watch->pattern.own_state;

        if (watch->scope == pending->scope && watch->pattern.access == pending->access &&
            ranges_overlap(state->address, MAX(state->size, 1), pending->detail, 1)) {
            pending->watch = watch->id;
            return true;
        }
    }
    return false;
}

static void forget_other_hits(struct attachment *process, pid_t tid)
{
    for (size_t i = utarray_len(process->pending); i-- > 0;) {
        const struct pending_stop *pending =
            &ARRAY_DATA(const struct pending_stop, process->pending)[i];

        if (pending->tid == tid && pending->reason == STOPPED_AT_HIT &&
            pending->scope == STOP_SCOPE_PROCESS)
            array_erase(process->pending, i);
    }
}

/* Another thread's write may have caused the fault, and its hit has to be reported before that. */
static bool must_take_traps_first(const struct thread *thread, const struct pending_stop *pending)
{
    if (pending->reason != STOPPED_AT_CRASH && pending->reason != STOPPED_BY_SIGNAL)
        return false;
    tracee_freeze(thread->tracee, FREEZE_CODE);
    return thread->tracee->tracer->waiting;
}

bool resume_actions_report_pending(struct attachment *process)
{
    for (size_t i = 0; i < utarray_len(process->pending); i++) {
        struct pending_stop pending = ARRAY_DATA(struct pending_stop, process->pending)[i];
        struct thread *thread = tracer_find(process->worker->host.tracer, pending.tid);

        if (thread && (thread->state != THREAD_STOPPED || !resume_action_allows(process, thread)))
            continue;
        if (thread && must_take_traps_first(thread, &pending))
            return true;
        array_erase(process->pending, i);
        const bool is_raw_hit = thread && process->rules.is_raw &&
                                pending.reason == STOPPED_AT_HIT &&
                                pending.scope == STOP_SCOPE_PROCESS;
        if (is_raw_hit)
            thread->breakpoint_to_pass = 0;
        if (!thread || !still_applies(process, thread, &pending))
            return true;
        if (pending.scope == STOP_SCOPE_PROCESS) {
            resume_actions_stop_process(process, &pending);
            if (is_raw_hit)
                forget_other_hits(process, pending.tid);
        } else {
            resume_action_of(process, pending.tid)->is_stopped = true;
            report_stop(process, thread, &pending);
        }
        return true;
    }
    return false;
}
