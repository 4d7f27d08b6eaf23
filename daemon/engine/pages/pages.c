/* The pages engine, which watches any number of bytes by removing permissions from their pages.
 * This file has its methods. pages_space.h states the rule that it keeps, and docs/pages.md
 * describes it as a whole. */
#include "base/clock.h"
#include "daemon/engine/engine.h"
#include "daemon/engine/pages/checksums.h"
#include "daemon/engine/pages/faults.h"
#include "daemon/engine/pages/preflight.h"
#include "daemon/engine/pages/robust_mutexes.h"
#include "daemon/engine/pages/shared_children.h"
#include "daemon/engine/pages/signal_delivery.h"
#include "daemon/engine/pages/stack_guard.h"
#include "daemon/engine/pages/syscalls.h"

#define SWEEP_INTERVAL (250 * MILLISECOND)

enum { FORCED_STEPS_FOR_NOTICE = 20000 };

/* Finishes the system call, or takes the fault, that the thread has stopped for. It may be called
 * twice for one stop. */
static void process_stop(struct pages_process *process, struct thread *thread)
{
    if (!pages_process_is_present(process) || thread->state != THREAD_STOPPED)
        return;

    struct pages_thread *task = pages_thread_of(process, thread);
    if (thread->stop.kind == STOP_CALL_EXIT && thread_is_leaving_call(thread) &&
        (task->is_in_call || task->call.number < 0))
        call_finish(process->space, task);
    fault_take(process->space, task);
}

static void on_stop(struct target *target, struct thread *thread)
{
    struct pages_process *process = pages_process_of(target);

    /* After an exec, a process that has probes leaves when the worker removes them, which it does
     * next. */
    if (thread->stop.kind == STOP_EXEC && !target->uses[BY_PAGES].probes) {
        pages_process_leave(process);
        return;
    }
    process_stop(process, thread);
    if (thread->stop.kind != STOP_GONE)
        return;

    struct pages_thread *task = pages_thread_of(process, thread);
    if (pages_process_is_present(process))
        call_finish(process->space, task);
    pages_thread_free(process->space, task);
}

static bool is_last_to_exit(const struct thread *thread)
{
    for (const struct thread *other = thread->tracee->threads; other; other = other->next)
        if (other != thread && other->state != THREAD_BLOCKED && other->state != THREAD_GONE)
            return false;
    return true;
}

static void on_exiting(struct target *target, const struct thread *thread)
{
    const struct pages_process *process = pages_process_of(target);
    const struct pages_thread *task;

    if (!process || !pages_process_is_present(process))
        return;
    HASH_FIND_INT(process->space->threads, &thread->tid, task);
    if (task && process->space->table.shared_pages)
        robust_mutexes_abandon(&process->space->table, task);
    if (target->uses[BY_PAGES].probes && is_last_to_exit(thread))
        checksums_check_all(&process->space->table);
}

static void on_client_write(struct target *target, uint64_t address, uint64_t size)
{
    checksums_reset(&pages_process_of(target)->space->table, address, size);
}

/* A thread has to stop for the stack's guard to be moved. One that is in a call will anyway. */
static void sweep(void *context)
{
    struct pages_space *space = context;

    checksums_check_some(&space->table);
    if (stack_guard_check_limit(space))
        for (const struct pages_thread *task = space->threads; task; task = task->hh.next)
            if (task->thread->state == THREAD_RUNNING)
                thread_interrupt(task->thread);
    source_start(space->sweep, SWEEP_INTERVAL);
}

/* Call before pages start or stop being watched. Each system call in progress and each pending
 * fault is then handled under the protection that it began with. */
static void stop_all_threads(struct pages_space *space)
{
    for (struct pages_process *process = space->processes; process; process = process->next) {
        tracee_freeze(process->target->tracee, FREEZE_ALL);
        tracee_await_uninterruptible(process->target->tracee);
    }
    for (struct pages_process *process = space->processes; process; process = process->next)
        for (struct thread *thread = process->target->tracee->threads; thread;
             thread = thread->next)
            process_stop(process, thread);
}

/* Chooses a stopped thread to inject calls into, or returns NULL. It prefers one with no signal and
 * no interrupted call, since those are harder to restore. */
static struct pages_thread *choose_injector(struct pages_space *space)
{
    struct pages_thread *best = NULL;
    unsigned least = UINT_MAX;

    for (struct pages_process *process = space->processes; process; process = process->next)
        for (struct thread *thread = process->target->tracee->stopped;
             thread && least && pages_process_is_present(process); thread = thread->next_stopped) {
            struct pages_thread *task = pages_thread_of(process, thread);
            const unsigned cost = 2 * !!thread->signal + !!task->interruption.error;

            if (thread_takes_injection(thread) && cost < least && thread_registers(thread)->known) {
                best = task;
                least = cost;
            }
        }
    return best;
}

/* A thread that no freeze can get out of its call, such as vfork, has acquired every page. So it
 * acquires the new probe's pages too. */
static void extend_acquired(struct pages_space *space, const struct probe *probe)
{
    for (struct pages_process *process = space->processes; process; process = process->next)
        for (struct thread *thread = process->target->tracee->threads; thread;
             thread = thread->next) {
            struct pages_thread *task = pages_thread_of(process, thread);

            array_free(TAKE(task->robust.words));
            if (task->is_in_call && task->acquired.pages)
                protection_acquire_range(&space->table, &task->acquired, probe->state->address,
                                         probe->state->size);
            else
                children_acquire_for_untraced(space, task);
        }
}

static void restore_and_free(struct pages_space *space)
{
    struct pages_thread *injector = choose_injector(space) ?: children_finish_clone(space);

    if (injector)
        pages_space_apply(space, injector, false);
    for (struct pages_thread *task = space->threads; task; task = task->hh.next) {
        call_abandon(space, task);
        fault_return_signal(space, task);
    }
    pages_space_free(space, injector);
}

/* Calls may be injected only if `all_are_stopped` by stop_all_threads. Otherwise a stopped thread
 * may have left a call whose results have yet to be copied back. */
static void remove_probe(struct pages_process *process, struct probe *probe, bool all_are_stopped)
{
    struct pages_space *space = process->space;

    protection_remove(&space->table, probe);
    free(TAKE(probe->data));
    if (!--space->probe_count) {
        restore_and_free(space);
        return;
    }
    if (!pages_process_is_present(process) && probe->prev == probe)
        pages_process_leave(process);

    struct pages_thread *injector = all_are_stopped ? choose_injector(space) : NULL;
    if (injector)
        pages_space_apply(space, injector, false);
}

static void share(struct target *target, struct target *sharer)
{
    const struct pages_process *process = pages_process_of(target) ?: pages_process_of(sharer);

    if (!process || !pages_process_is_present(process) ||
        (pages_process_of(target) && pages_process_of(sharer)))
        return;
    pages_process_join(process->space, pages_process_of(target) ? sharer : target);
    children_note_joined(process->space, sharer->pid);
}

static void release(struct target *target)
{
    pages_process_leave(pages_process_of(target));
}

/* The address space may be protected already, for another process that runs in it. */
static struct error *join_or_make_space(struct target *target)
{
    const struct engine_callbacks *callbacks = target->host->callbacks;

    TRY(target_trace(target, FREEZE_ALL));
    TRY(callbacks->trace_sharers(target));
    if (pages_process_of(target))
        return NULL;

    struct pages_space *space = pages_space_new(target);
    space->sweep = source_timer(target->host->loop, sweep, space);
    source_start(space->sweep, SWEEP_INTERVAL);
    return callbacks->trace_sharers(target);
}

static struct error *check_probe(struct pages_process *process, const struct probe *probe)
{
    struct pages_space *space = process->space;

    stop_all_threads(space);
    if (!pages_process_is_present(process))
        return error_new(ERROR_GONE, "process %d has called exec", process->target->pid);
    if (!space->probe_count)
        TRY(preflight_process(space));
    return preflight_probe(space, probe);
}

static struct error *arm(struct probe *probe)
{
    if (!pages_process_of(probe->target))
        TRY(join_or_make_space(probe->target));

    struct pages_process *process = pages_process_of(probe->target);
    struct pages_space *space = process->space;
    const bool is_first = !space->probe_count;
    const bool changes_pages = protection_would_change(&space->table, probe, true);
    struct error *error = changes_pages ? check_probe(process, probe) : NULL;
    error = error ?: hits_prepare(probe);
    if (error && is_first)
        pages_space_free(space, NULL);
    if (error)
        return error;

    probe->how = "page protection";
    space->probe_count++;
    for (struct pages_process *other = space->processes; other; other = other->next)
        if (other != process)
            hits_note_copy(probe, other->target);
    protection_add(&space->table, probe);
    if (!changes_pages)
        return NULL;
    extend_acquired(space, probe);
    space->may_grow_stack = true;

    /* The next thread to resume protects the pages of many new probes at once. The first probe's
     * pages are protected now, so that the watch is refused if the process cannot make the
     * calls. */
    struct pages_thread *injector = is_first ? choose_injector(space) : NULL;
    for (struct pages_thread *task = injector ? space->threads : NULL; task; task = task->hh.next)
        if (robust_mutexes_need_check(space, task))
            robust_mutexes_check(space, task);
    if (injector)
        pages_space_apply(space, injector, false);
    if (!probe->end_reason)
        return NULL;
    error = error_new(ERROR_UNSUPPORTED, "%s", TAKE(probe->end_reason));
    remove_probe(process, probe, true);
    return error;
}

static void disarm(struct probe *probe)
{
    struct pages_process *process = pages_process_of(probe->target);
    const bool changes_pages = protection_would_change(&process->space->table, probe, false);

    if (changes_pages)
        stop_all_threads(process->space);
    if (pages_process_is_present(process) && process->target->tracee->threads)
        checksums_check_probe(&process->space->table, probe);
    remove_probe(process, probe, changes_pages);
}

static void on_step(struct target *target, struct thread *thread)
{
    struct pages_process *process = pages_process_of(target);

    if (thread->stop.ends_step || thread->state != THREAD_STOPPED ||
        !pages_process_is_present(process))
        return;

    struct pages_space *space = process->space;
    struct pages_thread *task = pages_thread_of(process, thread);
    if (thread->step.signal)
        signal_report_frame(space, task);
    else
        fault_report_step(space, task);
    if (space->table.shared_pages || task->robust.kept_open.pages)
        robust_mutexes_check(space, task);
}

/* A probe of another process in the address space may have been aborted. This process's threads
 * must then wait too, until the worker has removed it. */
static bool awaits_ending(struct target *target)
{
    return target->has_aborted = pages_space_has_aborted(pages_process_of(target)->space);
}

/* Whether a hardware slot has sent the thread a stop signal, which an injected call would
 * discard. */
static bool has_slot_stop_due(const struct target *target, const struct thread *thread)
{
    return (target->uses[BY_BPF].probes || target->uses[BY_SLOTS].probes) &&
           thread_has_our_stop(thread);
}

static bool intercept_resume(struct target *target, struct thread *thread,
                             const struct resume_request *how, enum step_result *result)
{
    struct pages_space *space = pages_process_of(target)->space;
    struct pages_thread *task = pages_thread_of(pages_process_of(target), thread);

    *result = STEP_NOTHING;
    if (awaits_ending(target))
        return true;
    if (robust_mutexes_need_check(space, task) && !has_slot_stop_due(target, thread)) {
        robust_mutexes_check(space, task);
        return true;
    }
    if (thread_is_entering_call(thread))
        return call_intercept_resume(space, task, how->is_stepped);
    if (thread->in_call)
        return false;
    if (thread->signal)
        return signal_intercept_resume(space, task, result);
    if (!fault_is_due(task))
        return false;
    *result = fault_intercept_resume(space, task, how->method);
    return true;
}

static void count_forced_step(struct pages_space *space)
{
    const struct pages_process *process = space->processes;

    if (++space->forced_steps != FORCED_STEPS_FOR_NOTICE)
        return;
    while (!process->target->uses[BY_PAGES].probes)
        process = process->next;
    for (const struct pages_thread *task = space->threads; task; task = task->hh.next)
        if (task->robust.kept_open.pages) {
            probe_notice(process->target->uses[BY_PAGES].probes,
                         "while thread %d holds or awaits a robust mutex on a watched page, the "
                         "process is single-stepped and very slow: run as root to avoid that",
                         task->tid);
            return;
        }
    for (const struct pages_thread *task = space->threads; task; task = task->hh.next)
        if (task->is_in_call && task->acquired.pages) {
            probe_notice(process->target->uses[BY_PAGES].probes,
                         "while thread %d waits in %s, which needs watched pages open, the other "
                         "threads are single-stepped and very slow",
                         task->tid, space->arch->syscall_name(task->call.number) ?: "a call");
            return;
        }
}

static unsigned prepare(struct target *target, struct thread *thread)
{
    struct pages_space *space = pages_process_of(target)->space;
    struct protection_table *table = &space->table;
    struct pages_thread *task = pages_thread_of(pages_process_of(target), thread);

    if (awaits_ending(target) || thread->in_call || pages_thread_awaits_restart(task) ||
        thread_is_held(thread))
        return NEED_CALLS;
    if (table->open_pages)
        calls_check_asleep(space);
    if (protection_needs_applying(table) && has_slot_stop_due(target, thread))
        return NEED_CALLS;
    /* An injection at a signal's stop ends with a SIGSTOP of ours, which would revive a stop signal
     * that a SIGCONT has cancelled. So the signal goes first, and the thread stops again after it.
     */
    if (thread->signal && (protection_needs_applying(table) || space->may_grow_stack)) {
        thread_interrupt(thread);
        return NEED_CALLS;
    }
    if (!pages_space_apply(space, task, true))
        return awaits_ending(target) ? NEED_CALLS : NEED_CALLS | NEED_STEP;
    if (!table->open_pages)
        return NEED_CALLS;
    count_forced_step(space);
    if (table->shared_pages)
        robust_mutexes_renew_snapshots(space);
    return NEED_CALLS | NEED_STEP;
}

const struct engine pages_engine = {.kind = ENGINE_PAGES,
                                    .arm = arm,
                                    .disarm = disarm,
                                    .on_stop = on_stop,
                                    .on_step = on_step,
                                    .on_exiting = on_exiting,
                                    .on_client_write = on_client_write,
                                    .intercept_resume = intercept_resume,
                                    .prepare = prepare,
                                    .share = share,
                                    .release = release};
