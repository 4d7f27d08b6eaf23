/* What the client has told each thread to do, and the stops that it has yet to be told of. */
#include "daemon/worker/resume_actions.h"

#include <utlist.h>

#include "base/hash.h"
#include "daemon/engine/engine.h"
#include "daemon/worker/queue.h"
#include "daemon/worker/watchpoint.h"

struct order *order_find(const struct process *process, pid_t tid)
{
    struct order *order;

    HASH_FIND_INT(process->orders, &tid, order);
    return order;
}

struct order *order_of(struct process *process, pid_t tid)
{
    struct order *order = order_find(process, tid);

    if (!order) {
        order = NEW(struct order);
        order->tid = tid;
        HASH_ADD_INT(process->orders, tid, order);
    }
    return order;
}

/* A `tid` of 0 is any thread. */
static void forget_due(struct process *process, pid_t tid, bool only_steps)
{
    for (size_t i = utarray_len(process->due); i-- > 0;) {
        const struct due_stop *due = &ARRAY_DATA(const struct due_stop, process->due)[i];

        if ((!tid || due->tid == tid) && (!only_steps || due->reason == STOPPED_AFTER_STEP))
            array_erase(process->due, i);
    }
}

void order_forget_step(struct process *process, pid_t tid)
{
    forget_due(process, tid, true);
}

void order_remove(struct process *process, pid_t tid)
{
    struct order *order = order_find(process, tid);

    forget_due(process, tid, false);
    if (order)
        HASH_DEL(process->orders, order);
    free(order);
}

void orders_clear(struct process *process)
{
    HASH_FREE(process->orders, free);
}

void orders_lift_restraints(struct process *process)
{
    for (struct order *order = process->orders; order; order = order->hh.next)
        order->stays = false;
    process->only_ordered = process->some_stay = false;
}

void orders_expire(struct process *process)
{
    for (struct order *order = process->orders; order; order = order->hh.next) {
        order->runs = false;
        order->steps = 0;
    }
    forget_due(process, 0, true);
    orders_lift_restraints(process);
}

bool order_allows(const struct process *process, const struct thread *thread)
{
    const struct order *order = order_find(process, thread->tid);

    if (order && (order->held || order->stays))
        return false;
    return (order && order->runs) || !process->only_ordered;
}

bool orders_signal_is_due(const struct process *process, pid_t tid)
{
    ARRAY_FOREACH (const struct due_stop, due, process->due)
        if (due->tid == tid && due->reason == STOPPED_BY_SIGNAL)
            return true;
    return false;
}

static void announce(struct process *process, struct thread *thread, const struct due_stop *due)
{
    struct stop_event stop = {
        .event = {.size = sizeof stop, .type = EVENT_STOP, .watch = due->watch},
        .tid = thread ? thread->tid : 0,
        .reason = due->reason,
        .detail = due->detail};

    if (thread)
        stop.registers = *thread_registers(thread);
    engines_flush(&process->target);
    queue_release_all(process->worker->queue);
    target_emit(&process->target, &stop.event);
}

/* For a stop that is no one thread's: one that was running, the main thread if it can be. */
static struct thread *spokesman(const struct process *process)
{
    const struct tracee *tracee = process->target.tracee;
    struct thread *found = NULL;

    for (struct thread *thread = tracee->stopped; thread; thread = thread->next_stopped)
        if (order_allows(process, thread) && (!found || thread->tid == tracee->pid))
            found = thread;
    return found ?: tracee->stopped;
}

void orders_hold_process(struct process *process, const struct due_stop *stop)
{
    struct tracee *tracee = process->target.tracee;

    tracee_freeze(tracee, FREEZE_ALL);
    process->held = true;

    announce(process, stop->tid ? tracer_find(tracee->tracer, stop->tid) : spokesman(process),
             stop);
}

/* A debugger takes its breakpoints out at each stop, and puts them back before it goes on. A hit
 * that was waiting meanwhile belongs to the new one. */
static bool still_applies(const struct process *process, struct thread *thread,
                          struct due_stop *due)
{
    const struct watch *watch;

    if (due->reason != STOPPED_AT_HIT || watch_find(process->worker, due->watch))
        return true;
    if (due->access == ACCESS_EXECUTE && thread_pc(thread) != (uint64_t)due->detail)
        return false;
    DL_FOREACH (process->watches, watch) {
        const struct probe_state *state = &watch->pattern.own_state;

        if (watch->hold == due->hold && watch->pattern.access == due->access &&
            ranges_overlap(state->address, MAX(state->size, 1), due->detail, 1)) {
            due->watch = watch->id;
            return true;
        }
    }
    return false;
}

static void forget_other_hits(struct process *process, pid_t tid)
{
    for (size_t i = utarray_len(process->due); i-- > 0;) {
        const struct due_stop *due = &ARRAY_DATA(const struct due_stop, process->due)[i];

        if (due->tid == tid && due->reason == STOPPED_AT_HIT && due->hold == HOLD_PROCESS)
            array_erase(process->due, i);
    }
}

bool orders_announce_due(struct process *process)
{
    for (size_t i = 0; i < utarray_len(process->due); i++) {
        struct due_stop due = ARRAY_DATA(struct due_stop, process->due)[i];
        struct thread *thread = tracer_find(process->worker->host.tracer, due.tid);

        if (thread && (thread->state != THREAD_STOPPED || !order_allows(process, thread)))
            continue;
        array_erase(process->due, i);
        const bool is_raw_hit = thread && process->rules.is_raw && due.reason == STOPPED_AT_HIT &&
                                due.hold == HOLD_PROCESS;
        if (is_raw_hit)
            thread->steps_over = 0;
        if (!thread || !still_applies(process, thread, &due))
            return true;
        if (due.hold == HOLD_PROCESS) {
            orders_hold_process(process, &due);
            if (is_raw_hit)
                forget_other_hits(process, due.tid);
        } else {
            order_of(process, due.tid)->held = true;
            announce(process, thread, &due);
        }
        return true;
    }
    return false;
}
