/* Watches any number of bytes by taking away the protection of their pages. guard.h has the rule
 * that it keeps, and docs/pages.md the whole picture. */
#include "daemon/engine/engine.h"
#include "daemon/engine/pages/children.h"
#include "daemon/engine/pages/faults.h"
#include "daemon/engine/pages/preflight.h"
#include "daemon/engine/pages/signal_delivery.h"
#include "daemon/engine/pages/syscalls.h"

enum { FORCED_STEPS_TO_TELL = 20000 };

/* Takes in what the thread's stop says. Doing so twice does no harm. */
static void absorb(struct member *member, struct thread *thread)
{
    if (!member_is_present(member) || thread->state != THREAD_STOPPED)
        return;

    struct pages_thread *ward = pages_thread_of(member, thread);
    if (thread->stop.kind == STOP_CALL_EXIT && thread_is_leaving_call(thread) &&
        (ward->is_in_call || ward->call.number < 0))
        call_finish(member->process, ward);
    fault_claim(member->process, ward);
}

static void on_stop(struct target *target, struct thread *thread)
{
    struct member *member = member_of(target);

    /* A member with probes leaves when the worker ends those, which it does next. */
    if (thread->stop.kind == STOP_EXEC && !target->uses[BY_PAGES].probes) {
        member_leave(member);
        return;
    }
    absorb(member, thread);
    if (thread->stop.kind != STOP_GONE)
        return;

    struct pages_thread *ward = pages_thread_of(member, thread);
    if (member_is_present(member))
        call_finish(member->process, ward);
    pages_thread_free(member->process, ward);
}

/* Every call under way ends, and every fault is heard of, under the protection that it began with.
 */
static void come_to_rest(struct pages_process *process)
{
    for (struct member *member = process->members; member; member = member->next)
        tracee_freeze(member->target->tracee, FREEZE_ALL);
    for (struct member *member = process->members; member; member = member->next)
        for (struct thread *thread = member->target->tracee->threads; thread;
             thread = thread->next) {
            absorb(member, thread);
            if (thread->state == THREAD_STOPPED && member_is_present(member))
                fault_claim_pending(process, pages_thread_of(member, thread));
        }
}

/* The less that the kernel keeps for a thread's stop, the better it is put back. */
static struct pages_thread *choose_injector(struct pages_process *process)
{
    struct pages_thread *best = NULL;
    unsigned least = UINT_MAX;

    for (struct member *member = process->members; member; member = member->next)
        for (struct thread *thread = member->target->tracee->stopped;
             thread && least && member_is_present(member); thread = thread->next_stopped) {
            struct pages_thread *ward = pages_thread_of(member, thread);
            const unsigned burden = 2 * !!thread->signal + !!ward->interruption.error;

            if (thread_takes_injection(thread) && burden < least &&
                thread_registers(thread)->known) {
                best = ward;
                least = burden;
            }
        }
    return best;
}

/* A call that no freeze ends holds every page, so it gets the new ones too. */
static void extend_holds(struct pages_process *process, const struct probe *probe)
{
    for (struct member *member = process->members; member; member = member->next)
        for (struct thread *thread = member->target->tracee->threads; thread;
             thread = thread->next) {
            struct pages_thread *ward = pages_thread_of(member, thread);

            if (ward->is_in_call && ward->hold.pages)
                protection_hold_range(&process->table, &ward->hold, probe->state->address,
                                      probe->state->size);
            else
                children_hold_for_untraced(process, ward);
        }
}

static void restore_and_free(struct pages_process *process)
{
    for (struct pages_thread *ward = process->wards; ward; ward = ward->hh.next) {
        call_abandon(process, ward);
        fault_return_signal(process, ward);
    }

    struct pages_thread *injector = choose_injector(process) ?: children_finish_clone(process);
    if (injector)
        pages_process_apply(process, injector, false);
    pages_process_free(process, injector);
}

/* Calls are injected only `at_rest`: otherwise a stopped thread may have left a call whose results
 * are yet to be taken in. */
static void remove_probe(struct member *member, struct probe *probe, bool at_rest)
{
    struct pages_process *process = member->process;

    protection_remove(&process->table, probe);
    free(TAKE(probe->data));
    if (!--process->probe_count) {
        restore_and_free(process);
        return;
    }
    if (!member_is_present(member) && probe->prev == probe)
        member_leave(member);

    struct pages_thread *injector = at_rest ? choose_injector(process) : NULL;
    if (injector)
        pages_process_apply(process, injector, false);
}

static void share(struct target *target, struct target *sharer)
{
    const struct member *member = member_of(target) ?: member_of(sharer);

    if (!member || !member_is_present(member) || (member_of(target) && member_of(sharer)))
        return;
    member_join(member->process, member_of(target) ? sharer : target);
    children_note_member(member->process, sharer->pid);
}

static void release(struct target *target)
{
    member_leave(member_of(target));
}

/* The process may already run in memory that is protected for another. */
static struct error *join_or_make_guard(struct target *target)
{
    const struct engine_callbacks *callbacks = target->host->callbacks;

    TRY(target_trace(target, FREEZE_ALL));
    TRY(callbacks->trace_sharers(target));
    if (member_of(target))
        return NULL;
    pages_process_new(target);
    return callbacks->trace_sharers(target);
}

static struct error *admit(struct member *member, const struct probe *probe)
{
    struct pages_process *process = member->process;

    come_to_rest(process);
    if (!member_is_present(member))
        return error_new(ERROR_GONE, "process %d has called exec", member->target->pid);
    if (!process->probe_count)
        TRY(preflight_process(process));
    return preflight_probe(process, probe);
}

static struct error *arm(struct probe *probe)
{
    if (!member_of(probe->target))
        TRY(join_or_make_guard(probe->target));

    struct member *member = member_of(probe->target);
    struct pages_process *process = member->process;
    const bool is_first = !process->probe_count;
    const bool changes_pages = protection_would_change(&process->table, probe, true);
    struct error *error = changes_pages ? admit(member, probe) : NULL;
    error = error ?: report_prepare(probe);
    if (error && is_first)
        pages_process_free(process, NULL);
    if (error)
        return error;

    probe->how = "page protection";
    process->probe_count++;
    for (struct member *other = process->members; other; other = other->next)
        if (other != member)
            report_note_copy(probe, other->target);
    protection_add(&process->table, probe);
    if (!changes_pages)
        return NULL;
    extend_holds(process, probe);
    process->may_grow_stack = true;

    /* The first thread that goes on protects the pages, many at once. Doing so now as well lets the
     * first watch be refused where the process cannot be made to. */
    struct pages_thread *injector = is_first ? choose_injector(process) : NULL;
    if (injector)
        pages_process_apply(process, injector, false);
    if (!probe->end_reason)
        return NULL;
    error = error_new(ERROR_UNSUPPORTED, "%s", TAKE(probe->end_reason));
    remove_probe(member, probe, true);
    return error;
}

static void disarm(struct probe *probe)
{
    struct member *member = member_of(probe->target);
    const bool changes_pages = protection_would_change(&member->process->table, probe, false);

    if (changes_pages)
        come_to_rest(member->process);
    remove_probe(member, probe, changes_pages);
}

static void on_step(struct target *target, struct thread *thread)
{
    struct member *member = member_of(target);

    if (thread->stop.ends_step || thread->state != THREAD_STOPPED || !member_is_present(member))
        return;
    if (thread->step.signal)
        signal_judge_frame(member->process, pages_thread_of(member, thread));
    else
        fault_judge_step(member->process, pages_thread_of(member, thread));
}

/* Keeps this process's threads stopped until the worker has ended another member's watch. */
static bool awaits_ending(struct target *target)
{
    return target->has_aborted = pages_process_has_aborted(member_of(target)->process);
}

static bool intercept_resume(struct target *target, struct thread *thread,
                             const struct resume_request *how, enum step_result *result)
{
    struct pages_process *process = member_of(target)->process;
    struct pages_thread *ward = pages_thread_of(member_of(target), thread);

    *result = STEP_NOTHING;
    if (awaits_ending(target))
        return true;
    if (thread_is_entering_call(thread))
        return call_intercept_resume(process, ward, how->is_stepped);
    if (thread->in_call)
        return false;
    if (thread->signal)
        return signal_intercept_resume(process, ward, result);
    if (!fault_is_due(ward))
        return false;
    *result = fault_intercept_resume(process, ward, how->method);
    return true;
}

static void count_forced_step(struct pages_process *process)
{
    const struct member *member = process->members;

    if (++process->forced_steps != FORCED_STEPS_TO_TELL)
        return;
    while (!member->target->uses[BY_PAGES].probes)
        member = member->next;
    for (const struct pages_thread *ward = process->wards; ward; ward = ward->hh.next)
        if (ward->is_in_call && ward->hold.pages) {
            probe_notice(member->target->uses[BY_PAGES].probes,
                         "while thread %d waits in %s, which needs watched pages open, the other "
                         "threads are single-stepped and very slow",
                         ward->tid, process->arch->syscall_name(ward->call.number) ?: "a call");
            return;
        }
}

/* An injection would swallow the stop that a slot has sent. */
static bool has_slot_stop_due(const struct target *target, const struct thread *thread)
{
    return (target->uses[BY_BPF].probes || target->uses[BY_SLOTS].probes) &&
           thread_has_our_signal(thread);
}

static unsigned prepare(struct target *target, struct thread *thread)
{
    struct pages_process *process = member_of(target)->process;
    struct protection_table *table = &process->table;
    struct pages_thread *ward = pages_thread_of(member_of(target), thread);

    if (awaits_ending(target) || thread->in_call || pages_thread_awaits_restart(ward) ||
        (thread->in_job_stop && !thread->tracee->overrides_job_control))
        return NEED_CALLS;
    if (table->open_pages)
        calls_check_settled(process);
    if (protection_needs_applying(table) && has_slot_stop_due(target, thread))
        return NEED_CALLS;
    if (!pages_process_apply(process, ward, true))
        return awaits_ending(target) ? NEED_CALLS : NEED_CALLS | NEED_STEP;
    if (!table->open_pages)
        return NEED_CALLS;
    count_forced_step(process);
    return NEED_CALLS | NEED_STEP;
}

const struct engine pages_engine = {.kind = ENGINE_PAGES,
                                    .arm = arm,
                                    .disarm = disarm,
                                    .on_stop = on_stop,
                                    .on_step = on_step,
                                    .intercept_resume = intercept_resume,
                                    .prepare = prepare,
                                    .share = share,
                                    .release = release};
