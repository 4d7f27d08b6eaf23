/* The engine that uses hardware slots in a traced process, with a stop for each trap. It needs no
 * privilege.
 *
 * These slots do not see the kernel's writes, so the bytes are compared after each system call. */
#include "daemon/engine/engine.h"
#include "daemon/engine/missed_writes.h"
#include "daemon/engine/open_calls.h"
#include "daemon/engine/shared_address_space.h"
#include "daemon/engine/slots/armed.h"
#include "daemon/engine/step_access.h"

enum { STEPS_TO_RETRY_ATOMIC = 64 };

static bool traps_before(const struct probe *probe)
{
    return ((const struct armed *)probe->data)->traps_before;
}

/* Where slots trap early, a read watch needs no record of writes: the bytes are read just before
 * each access. */
static bool ignores_writes(const struct probe *probe)
{
    return probe->access == ACCESS_READ && traps_before(probe);
}

static bool follows_calls(const struct probe *probe)
{
    return probe->state->size && !ignores_writes(probe);
}

/* Whether the probe is on one thread, which is stopped or has gone. The others can then run on,
 * which matters where each of many threads has a probe of its own. */
static bool concerns_no_running_thread(const struct probe *probe)
{
    const struct thread *thread = tracer_find(probe->target->host->tracer, probe->tid);

    return probe->tid && thread &&
           (thread->state == THREAD_STOPPED || thread->state == THREAD_GONE);
}

static struct error *arm(struct probe *probe)
{
    struct target *target = probe->target;

    if (!target->arch->slots.max_size)
        return error_new(ERROR_UNSUPPORTED, "this CPU has no hardware slots");
    if (!target->tracee || !concerns_no_running_thread(probe))
        TRY(target_trace(target, FREEZE_ALL));
    TRY(armed_new(probe));
    probe_remember(probe);
    return NULL;
}

/* A string instruction that is half-way through the bytes has its cursor in a register. This test
 * spares most traps the reading of their code. */
static bool has_cursor_near(const struct probe *probe, const struct registers *registers)
{
    for (uint64_t left = registers->known; left; left &= left - 1)
        if (registers->value[__builtin_ctzll(left)] - probe->state->address + sizeof(uint64_t) <=
            probe->state->size + 2 * sizeof(uint64_t))
            return true;
    return false;
}

static bool access_goes_on(const struct probe *probe, struct thread *thread)
{
    const struct arch *arch = probe->target->arch;
    const struct memory memory = target_memory(probe->target);
    uint8_t code[4];

    return arch->access_goes_on && has_cursor_near(probe, thread_registers(thread)) &&
           memory_read(&memory, thread_pc(thread), code, sizeof code) &&
           arch->access_goes_on(code, thread_registers(thread), probe->access != ACCESS_WRITE,
                                probe->state->address, probe->state->size);
}

static void report_access(struct probe *probe, struct thread *thread)
{
    if (access_goes_on(probe, thread)) {
        probe->state->drops.merged++;
        return;
    }
    if (!follows_calls(probe))
        probe->state->pending_flags |= HIT_UNCERTAIN;
    probe_on_trap(probe,
                  &(struct trap){.thread = thread, .pc = thread_pc(thread), .may_race = true});
}

static void take_traps(struct probe *probe, struct thread *thread)
{
    const uint64_t accesses = armed_fired(probe, thread);

    if (!accesses)
        return;
    /* Only the latest access can still be described, and only if the thread is alive. */
    const bool is_alive = thread->state == THREAD_STOPPED && thread_registers(thread)->known;
    probe->state->drops.lost += accesses - is_alive;
    if (!is_alive)
        return;
    if (traps_before(probe)) {
        armed_find(probe, thread)->steps_left = 1;
        armed_enable(probe, thread, false);
    }
    if (!probe->state->size)
        probe_on_trap(probe, &(struct trap){.thread = thread, .pc = thread_pc(thread)});
    else if (!traps_before(probe))
        report_access(probe, thread);
}

static void take_traps_of_process(struct probe *probe, struct tracee *tracee, enum freeze how)
{
    tracee_freeze(tracee, how);
    for (struct thread *thread = tracee->threads; thread; thread = thread->next)
        take_traps(probe, thread);
}

/* Also those of the other processes that have borrowed the probe. */
static void take_all_traps(struct probe *probe, enum freeze how)
{
    struct tracee *own = probe->target->tracee;

    for (struct tracee *tracee = own->tracer->tracees; tracee; tracee = tracee->next)
        if (tracee == own || armed_covers_process(probe, tracee))
            take_traps_of_process(probe, tracee, how);
}

/* With --forks, the trap that explains a change may be for the probe that another process in the
 * address space has on the same bytes. */
static bool take_traps_on_their_way(struct probe *probe)
{
    if (traps_before(probe))
        return false;
    take_all_traps(probe, FREEZE_CODE);
    SHARERS_FOREACH (sharer, probe->target)
        PROBES_FOREACH (other, sharer, BY_SLOTS)
            take_all_traps(other, FREEZE_CODE);
    return true;
}

/* One pending trap is a race if it is another thread's and will show no change. Of several, all but
 * the first will show none. */
static bool has_pending_race(const struct probe *probe)
{
    unsigned count = 0;
    bool has_other = false;

    MEMORY_THREADS_FOREACH (thread, probe->target->tracee)
        if ((thread->state == THREAD_RUNNING || thread->waiting) &&
            armed_is_pending(probe, thread)) {
            count++;
            has_other |= thread->tid != probe->state->last_change.tid;
        }
    return count > 1 || (has_other && !probe_has_changed(probe));
}

/* A slot that ptrace has set shows its trap only once the thread has stopped. */
static void stop_threads_with_ptrace_slots(const struct tracee *own)
{
    for (struct tracee *tracee = own->tracer->tracees; tracee; tracee = tracee->next)
        if (tracee->has_trapping_slots && tracee->breakpoints == own->breakpoints)
            tracee_freeze(tracee, FREEZE_BUSY);
}

static void count_coming_races(struct target *target, uint64_t since, bool may_stop)
{
    PROBES_FOREACH (probe, target, BY_SLOTS) {
        if (probe->tid || traps_before(probe) || probe->state->last_change.time <= since)
            continue;
        /* The threads stay stopped for the other probes. */
        if (TAKE_AS(may_stop, false))
            stop_threads_with_ptrace_slots(target->tracee);
        probe->state->races += has_pending_race(probe);
    }
}

/* Takes the slots of other processes' probes out of this process: all, or those that it no longer
 * borrows. */
static void return_borrowed_slots(struct target *target, bool all)
{
    struct tracee *own = target->tracee;

    /* After an exec, the lenders no longer share its address space. */
    for (const struct tracee *other = own->tracer->tracees; other; other = other->next) {
        const struct target *lender = other == own ? NULL : target_of_tracee(target->host, other);

        for (struct probe *probe = lender ? lender->uses[BY_SLOTS].probes : NULL; probe;
             probe = probe->next) {
            if (!armed_covers_process(probe, own) || (!all && probe_catches(probe, own->threads)))
                continue;
            take_traps_of_process(probe, own, FREEZE_ALL);
            for (struct thread *thread = own->threads; thread; thread = thread->next)
                armed_remove(probe, thread);
        }
    }
}

static void update_borrowed_slots(struct target *target)
{
    if (!target->uses[BY_SLOTS].serves_others)
        return;
    return_borrowed_slots(target, false);
    target_update_borrowing(target, BY_SLOTS);
}

static void release(struct target *target)
{
    return_borrowed_slots(target, true);
    target->uses[BY_SLOTS].serves_others = false;
}

static void share(UNUSED struct target *target, struct target *sharer)
{
    target_update_borrowing(sharer, BY_SLOTS);
}

static void disarm(struct probe *probe)
{
    if (concerns_no_running_thread(probe))
        take_traps(probe, tracer_find(probe->target->host->tracer, probe->tid));
    else
        take_all_traps(probe, FREEZE_ALL);
    armed_free(probe);
}

static void on_stop(struct target *target, struct thread *thread)
{
    const enum stop_kind kind = thread->stop.kind;

    if (kind == STOP_EXEC || kind == STOP_GONE)
        update_borrowed_slots(target);
    if (kind == STOP_CALL_ENTRY)
        probes_note_call_entry(target, thread);
    CATCHING_PROBES_FOREACH (probe, target, BY_SLOTS) {
        if (!probe_covers(probe, thread))
            continue;
        if (kind == STOP_SIGNAL)
            open_calls_note_signal(probe->open_calls, thread);
        if (kind == STOP_CALL_EXIT && follows_calls(probe))
            probe_check_after_call(probe, thread);
        else if (kind != STOP_CALL_EXIT && kind != STOP_CALL_ENTRY)
            take_traps(probe, thread);
        if (kind == STOP_GONE)
            armed_remove(probe, thread);
    }
    if (kind == STOP_GONE)
        probes_settle_exits(target);
    thread->tracee->tracer->expects_stop |= kind == STOP_CALL_ENTRY;
}

/* A trap on a conditional store makes the store fail, each time. So the thread is stepped until it
 * has gone round and run the whole atomic sequence again, which is one step. */
static void finish_trapped_access(struct probe *probe, struct thread *thread,
                                  struct armed_thread *entry)
{
    const struct step *step = &thread->step;
    const bool ran = !step->signal && !thread->stop.ends_step;
    const bool reported = ran && probe->state->size && probe_on_step(probe, thread);

    if (ran && step->decoded && step->insn.store_conditional && probe->state->size && !reported)
        entry->steps_left = STEPS_TO_RETRY_ATOMIC;
    else if (!ran || (step->decoded && step->insn.load_reserved) || !--entry->steps_left)
        entry->steps_left = 0;
    if (!entry->steps_left)
        armed_enable(probe, thread, true);
}

static void on_step(struct target *target, struct thread *thread)
{
    CATCHING_PROBES_FOREACH (probe, target, BY_SLOTS) {
        struct armed_thread *entry = armed_find(probe, thread);

        if (entry && entry->steps_left)
            finish_trapped_access(probe, thread, entry);
        else
            take_traps(probe, thread);
    }
}

/* For a thread that is new, or that could not be stopped when the probe was armed. If no thread
 * could be, only this shows whether there are slots at all. */
static void arm_late(struct probe *probe, struct thread *thread)
{
    const bool is_first = !((const struct armed *)probe->data)->threads;
    AUTO(error_free) struct error *error = armed_add(probe, thread);

    if (!error)
        return;
    if ((is_first || !probe->state->size) && !probe->has_moved) {
        probe_move(probe, "a thread has no hardware slot for it");
        return;
    }
    probe_lose_thread(probe, thread, error);
}

static unsigned prepare_probe(struct probe *probe, struct thread *thread)
{
    const struct armed_thread *entry = armed_find(probe, thread);

    /* A thread that waits for its vfork child cannot be stopped. If the watch ended meanwhile,
     * ptrace could not clear its slots, and their SIGTRAP would kill it. So they are cleared now,
     * and set again at its next stop. */
    if (thread->stop.kind == STOP_VFORK) {
        if (entry && entry->backend != &perf_slots)
            armed_remove(probe, thread);
    } else if (!entry) {
        arm_late(probe, thread);
    } else if (entry->steps_left) {
        if (follows_calls(probe) && probe_has_changed(probe))
            probe_explain_change(probe, thread);
        probe_remember(probe);
        return NEED_STEP;
    }
    return follows_calls(probe) ? NEED_CALLS : 0;
}

static unsigned prepare(struct target *target, struct thread *thread)
{
    unsigned needs = 0;

    update_borrowed_slots(target);
    probes_settle_exits(target);
    CATCHING_PROBES_FOREACH (probe, target, BY_SLOTS)
        if (probe_covers(probe, thread))
            needs |= prepare_probe(probe, thread);
    return needs;
}

const struct engine slot_engine = {.kind = ENGINE_PTRACE,
                                   .arm = arm,
                                   .disarm = disarm,
                                   .take_traps = take_traps_on_their_way,
                                   .count_coming_races = count_coming_races,
                                   .on_stop = on_stop,
                                   .on_step = on_step,
                                   .prepare = prepare,
                                   .on_armed = probe_find_other_writers,
                                   .share = share,
                                   .release = release};
