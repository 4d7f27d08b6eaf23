/* Watches any number of bytes by taking away the protection of their pages. guard.h has the rule
 * that it keeps, and docs/pages.md the whole picture. */
#include "daemon/engine/engine.h"
#include "daemon/engine/pages/calls.h"
#include "daemon/engine/pages/faults.h"
#include "daemon/engine/pages/hazards.h"
#include "daemon/engine/pages/signals.h"

enum { FORCED_STEPS_TO_TELL = 20000 };

static struct guard *guard_of(const struct target *target)
{
    return target->uses[BY_PAGES].data;
}

/* Takes in what the thread's stop says. Doing so twice does no harm. */
static void absorb(struct guard *guard, struct thread *thread)
{
    if (guard->is_void || thread->state != THREAD_STOPPED)
        return;

    struct ward *ward = ward_of(guard, thread);
    if (thread->stop.kind == STOP_CALL_EXIT && thread_is_leaving_call(thread) &&
        (ward->is_in_call || ward->call.number < 0))
        call_finish(guard, ward);
    fault_claim(guard, ward);
}

static void on_stop(struct target *target, struct thread *thread)
{
    struct guard *guard = guard_of(target);

    guard->is_void |= thread->stop.kind == STOP_EXEC;
    absorb(guard, thread);
    if (thread->stop.kind != STOP_GONE)
        return;

    struct ward *ward = ward_of(guard, thread);
    if (!guard->is_void)
        call_finish(guard, ward);
    ward_free(guard, ward);
}

/* Every call under way ends, and every fault is heard of, under the protection that it began with.
 */
static void come_to_rest(struct guard *guard)
{
    struct tracee *tracee = guard->target->tracee;

    tracee_freeze(tracee, FREEZE_ALL);
    for (const struct thread *thread = tracee->threads; thread; thread = thread->next)
        guard->is_void |= guard->is_set_up && thread->waiting && thread->stop.kind == STOP_EXEC;
    for (struct thread *thread = tracee->threads; thread; thread = thread->next)
        absorb(guard, thread);
}

/* The less that the kernel keeps for a thread's stop, the better it is put back. */
static struct ward *choose_injector(struct guard *guard)
{
    struct ward *best = NULL;
    unsigned least = UINT_MAX;

    for (struct thread *thread = guard->is_void ? NULL : guard->target->tracee->stopped;
         thread && least; thread = thread->next_stopped) {
        struct ward *ward = ward_of(guard, thread);
        const unsigned burden = 2 * !!thread->signal + !!ward->interruption.error;

        if (thread_takes_injection(thread) && burden < least && thread_registers(thread)->known) {
            best = ward;
            least = burden;
        }
    }
    return best;
}

static bool is_in_vfork(const struct thread *thread)
{
    return thread->stop.kind == STOP_VFORK && thread->state != THREAD_GONE;
}

/* A call that no freeze ends holds every page, so it gets the new ones too. */
static void extend_holds(struct guard *guard, const struct probe *probe)
{
    for (struct thread *thread = guard->target->tracee->threads; thread; thread = thread->next) {
        struct ward *ward = ward_of(guard, thread);

        if (is_in_vfork(thread) && !ward->is_in_call)
            call_adopt_vfork(guard, ward);
        else if (is_in_vfork(thread) || (ward->is_in_call && ward->hold.pages))
            table_hold_range(&guard->table, &ward->hold, probe->state->address, probe->state->size);
    }
}

static void remove_probe(struct guard *guard, struct probe *probe, bool is_last)
{
    table_remove(&guard->table, probe);
    free(TAKE(probe->data));
    for (struct ward *ward = is_last ? guard->wards : NULL; ward; ward = ward->hh.next)
        call_abandon(guard, ward);

    struct ward *injector = choose_injector(guard);
    if (injector)
        guard_apply(guard, injector, false);
    if (is_last)
        guard_free(TAKE(probe->target->uses[BY_PAGES].data), injector);
}

static struct error *admit(struct guard *guard, const struct probe *probe, bool is_first)
{
    come_to_rest(guard);
    if (guard->is_void)
        return error_new(ERROR_GONE, "process %d has called exec", guard->target->pid);
    if (is_first)
        TRY(hazards_of_process(guard));
    return hazards_of_probe(guard, probe);
}

static struct error *arm(struct probe *probe)
{
    struct target *target = probe->target;
    const bool is_first = !guard_of(target);

    if (is_first) {
        TRY(target_trace(target, FREEZE_ALL));
        target->uses[BY_PAGES].data = guard_new(target);
    }

    struct guard *guard = guard_of(target);
    const bool changes_pages = table_would_change(&guard->table, probe, true);
    struct error *error = changes_pages ? admit(guard, probe, is_first) : NULL;
    error = error ?: report_prepare(probe);
    if (error && is_first)
        guard_free(TAKE(target->uses[BY_PAGES].data), NULL);
    if (error)
        return error;

    probe->how = "page protection";
    table_add(&guard->table, probe);
    if (!changes_pages)
        return NULL;
    extend_holds(guard, probe);

    /* The first thread that goes on protects the pages, many at once. Doing so now as well lets the
     * first watch be refused where the process cannot be made to. */
    struct ward *injector = is_first ? choose_injector(guard) : NULL;
    if (injector)
        guard_apply(guard, injector, false);
    if (!probe->end_reason)
        return NULL;
    error = error_new(ERROR_UNSUPPORTED, "%s", TAKE(probe->end_reason));
    remove_probe(guard, probe, is_first);
    return error;
}

static void disarm(struct probe *probe)
{
    struct guard *guard = guard_of(probe->target);

    if (table_would_change(&guard->table, probe, false))
        come_to_rest(guard);
    remove_probe(guard, probe, probe->prev == probe);
}

static void on_step(struct target *target, struct thread *thread)
{
    struct guard *guard = guard_of(target);

    if (thread->stop.ends_step || thread->state != THREAD_STOPPED || guard->is_void)
        return;
    if (thread->step.signal)
        signal_judge_frame(guard, ward_of(guard, thread));
    else
        fault_judge_step(guard, ward_of(guard, thread));
}

static bool escort(struct target *target, struct thread *thread, const struct escort *how,
                   enum step_result *result)
{
    struct guard *guard = guard_of(target);
    struct ward *ward = ward_of(guard, thread);

    *result = STEP_NOTHING;
    if (thread_is_entering_call(thread))
        return call_escort(guard, ward, how->is_stepped);
    if (thread->in_call)
        return false;
    if (thread->signal)
        return signal_escort(guard, ward, result);
    if (!fault_is_due(ward))
        return false;
    *result = fault_escort(guard, ward, how->method);
    return true;
}

static void count_forced_step(struct guard *guard)
{
    if (++guard->forced_steps != FORCED_STEPS_TO_TELL)
        return;
    for (const struct ward *ward = guard->wards; ward; ward = ward->hh.next)
        if (ward->is_in_call && ward->hold.pages) {
            probe_notice(guard->target->uses[BY_PAGES].probes,
                         "while thread %d waits in %s, which needs watched pages open, the other "
                         "threads are single-stepped and very slow",
                         ward->tid,
                         guard->target->arch->syscall_name(ward->call.number) ?: "a call");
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
    struct guard *guard = guard_of(target);
    struct page_table *table = &guard->table;
    struct ward *ward = ward_of(guard, thread);

    if (thread->in_call || ward_awaits_restart(ward) ||
        (thread->in_job_stop && !thread->tracee->overrides_job_control))
        return NEED_CALLS;
    if (table->open_pages)
        calls_check_settled(guard);
    if (table_needs_applying(table) && has_slot_stop_due(target, thread))
        return NEED_CALLS;
    if (!guard_apply(guard, ward, true))
        return NEED_CALLS | NEED_STEP;
    if (!table->open_pages)
        return NEED_CALLS;
    count_forced_step(guard);
    return NEED_CALLS | NEED_STEP;
}

const struct engine pages_engine = {.kind = ENGINE_PAGES,
                                    .arm = arm,
                                    .disarm = disarm,
                                    .on_stop = on_stop,
                                    .on_step = on_step,
                                    .escort = escort,
                                    .prepare = prepare};
