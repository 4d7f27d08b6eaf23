/* Finds changes to watched bytes that no trap has reported, and the system calls that made them. */
#include "daemon/engine/missed_writes.h"

#include <sys/mman.h>

#include "daemon/engine/async_io.h"
#include "daemon/engine/ending_threads.h"
#include "daemon/engine/engine.h"
#include "daemon/engine/open_calls.h"
#include "daemon/engine/rseq_area.h"
#include "daemon/engine/shared_address_space.h"
#include "daemon/engine/syscall_access.h"
#include "daemon/engine/syscall_effect.h"
#include "daemon/engine/unmapped.h"

/* Whether the thread has been inside a system call since the bytes were last compared. */
static bool has_been_in_call(const struct thread *thread, const struct thread *current)
{
    /* A thread that waits for its vfork child writes nothing meanwhile. */
    if (thread->call.number < 0 || thread->state == THREAD_GONE || thread->stop.kind == STOP_VFORK)
        return false;
    if (thread->in_call)
        return !thread_is_entering_call(thread);
    return thread_has_left_call(thread) && (thread == current || thread->waiting);
}

static bool must_find_writes(const struct probe *probe)
{
    return probe->state->size && probe_remembers_old_value(probe);
}

/* All hits of a probe on one thread are uncertain anyway. */
static bool must_find_other_writers(const struct probe *probe)
{
    return must_find_writes(probe) && !probe->tid;
}

static void find_async_io(struct probe *probe)
{
    if (must_find_other_writers(probe))
        async_io_free(TAKE_AS(probe->async_io, async_io_find(probe->target)));
}

/* The kernel may write an rseq area after any stop or preemption. */
static void check_rseq_area(struct probe *probe, const struct thread *thread)
{
    const struct rseq_configuration rseq = rseq_of(thread);
    struct probe_state *state = probe->state;

    if (ranges_overlap(rseq.rseq_abi_pointer, rseq.rseq_abi_size, state->address, state->size))
        state->flags |= PROBE_WRITTEN_UNSEEN;
}

void probe_find_other_writers(struct probe *probe)
{
    probe_lend(probe);
    find_async_io(probe);
    if (!must_find_other_writers(probe))
        return;
    probe->open_calls = open_calls_new(probe);
    probe->ending_threads = ending_threads_new(probe);
    MEMORY_THREADS_FOREACH (thread, probe->target->tracee)
        check_rseq_area(probe, thread);
}

static void note_call_entry(struct probe *probe, const struct thread *thread)
{
    open_calls_enter(probe->open_calls, thread);
    ending_threads_enter_call(probe->ending_threads, thread);
}

static void note_exit(struct probe *probe, const struct thread *thread)
{
    ending_threads_note_exit(probe->ending_threads, thread);
}

static void settle_exits(struct probe *probe, UNUSED const struct thread *thread)
{
    ending_threads_settle(probe->ending_threads);
}

typedef void probe_visitor(struct probe *probe, const struct thread *thread);

static void visit_own_probes(const struct target *target, const struct thread *thread,
                             probe_visitor *visit)
{
    for (enum engine_id engine_id = 0; engine_id < ENGINE_ID_COUNT; engine_id++)
        PROBES_FOREACH (probe, target, engine_id)
            if (probe->open_calls)
                visit(probe, thread);
}

/* Visits the probes that remember an old value in the thread's address space. With --forks, that is
 * more than those which catch its accesses. */
static void visit_probes(const struct target *target, const struct thread *thread,
                         probe_visitor *visit)
{
    visit_own_probes(target, thread, visit);
    SHARERS_FOREACH (sharer, target)
        visit_own_probes(sharer, thread, visit);
}

void probes_note_call_entry(const struct target *target, const struct thread *thread)
{
    visit_probes(target, thread, note_call_entry);
}

void probes_note_exit(const struct target *target, const struct thread *thread)
{
    visit_probes(target, thread, note_exit);
}

void probes_settle_exits(const struct target *target)
{
    visit_probes(target, NULL, settle_exits);
}

/* Takes note of the mappings, completion queues and rseq areas that the call has made. */
static void follow_call(struct probe *probe, struct thread *thread)
{
    const struct arch *arch = thread->tracee->arch;
    const struct system_call *call = &thread->call;
    const bool is_mmap = call_is(arch, call, "mmap") || call_is(arch, call, "mmap2");

    if (!must_find_writes(probe))
        return;
    if ((is_mmap && ranges_overlap(thread_call_result(thread), call->arguments[1] + getpagesize(),
                                   probe->state->address, probe->state->size)) ||
        call_is(arch, call, "mremap"))
        open_calls_forget_mapping(probe->open_calls);
    if ((is_mmap && (call->arguments[3] & MAP_SHARED)) || call_is(arch, call, "mremap") ||
        call_is(arch, call, "shmat"))
        probe_check_sharing(probe);
    if (call_is(arch, call, "io_uring_setup") || call_is(arch, call, "io_setup"))
        find_async_io(probe);
    /* The step engine is armed without stopping the threads that are inside calls. */
    if (call_is(arch, call, "rseq") || probe->engine_id == BY_STEPPING)
        check_rseq_area(probe, thread);
}

/* The filters have to see the flag too, since --changes lets an uncertain hit through. */
static void mark_next_hit_uncertain(struct probe *probe)
{
    __atomic_fetch_or(&probe->state->pending_flags, HIT_UNCERTAIN, __ATOMIC_SEQ_CST);
    probe_notice_missed_write(probe);
}

void probe_explain_change(struct probe *probe, const struct thread *current)
{
    struct thread *caller = NULL;
    enum syscall_effect best = EFFECT_NONE;
    unsigned candidates = 0;

    /* The bytes have just been mapped, and there is no earlier value to have changed. */
    if (probe->state->pending_flags & HIT_NO_OLD) {
        probe_remember(probe);
        return;
    }
    MEMORY_THREADS_FOREACH (thread, probe->target->tracee) {
        const enum syscall_effect effect =
            has_been_in_call(thread, current) && probe_catches(probe, thread)
                ? probe_effect_of_thread(probe, thread)
                : EFFECT_NONE;

        candidates += effect != EFFECT_NONE;
        if (effect > best || (effect && effect == best && !thread->in_call)) {
            caller = thread;
            best = effect;
        }
    }
    if (!caller) {
        probe_remember(probe);
        mark_next_hit_uncertain(probe);
    } else if (probe->access == ACCESS_READ) {
        probe_remember(probe);
    } else if (caller->in_call) {
        /* The change becomes a hit when the call returns. A hit that comes before that is
         * uncertain. */
        caller->is_awaited |= !(probe->state->pending_flags & HIT_UNCERTAIN);
        probe->state->pending_flags |= HIT_UNCERTAIN;
    } else {
        const bool is_sure = candidates == 1 && best == EFFECT_BY_ARGUMENT;

        probe->reported_caller = caller == current ? 0 : caller->tid;
        if (caller->is_awaited)
            probe->state->pending_flags &= ~HIT_UNCERTAIN;
        probe_on_trap(
            probe, &(struct trap){.thread = caller,
                                  .flags = HIT_KERNEL | HIT_WRITE | (is_sure ? 0 : HIT_UNCERTAIN),
                                  .pc = thread_pc(caller),
                                  .syscall = caller->call.is_compat ? -1 : caller->call.number});
    }
}

/* The call has left the bytes as they were. It may still have read them, or written the same. */
static void report_unchanged(struct probe *probe, struct thread *thread)
{
    if (probe->reported_caller == thread->tid) {
        probe->reported_caller = 0;
        return;
    }

    const uint32_t flags = probe_catches(probe, thread) ? probe_find_call_access(probe, thread) : 0;
    if (flags)
        probe_on_trap(probe, &(struct trap){.thread = thread,
                                            .flags = HIT_KERNEL | flags,
                                            .pc = thread_pc(thread),
                                            .syscall = thread->call.number});
}

void probe_check_after_call(struct probe *probe, struct thread *thread)
{
    if (probe->is_retired)
        return;
    follow_call(probe, thread);
    /* Until the comparison is over, what has completed makes the traps uncertain. */
    probe->has_async_write = async_io_may_have_written(probe->async_io);

    bool has_changed = probe_has_changed(probe);
    /* Another thread may also have undone the call's change. */
    if ((has_changed || open_calls_may_race(probe->open_calls, thread)) &&
        engines_take_traps(probe))
        has_changed = probe_has_changed(probe);
    probe->has_async_write = false;
    if (has_changed)
        probe_explain_change(probe, thread);
    else
        report_unchanged(probe, thread);
    open_calls_leave(probe->open_calls, thread);
}

/* A difference may be a write whose trap is still to come. So it counts only if two checks in a row
 * find one, with no trap in between. A thread that stops for its traps may wait long for a CPU. */
void probe_poll_for_change(struct probe *probe)
{
    const struct probe_state *state = probe->state;
    const uint64_t stamp = __atomic_load_n(&state->traps, __ATOMIC_SEQ_CST) + 1;
    struct inline_view view;

    if (!probe->state->size || probe->is_retired || probe->target->pid == WHOLE_MACHINE ||
        (!probe->target->arch->slots.traps_after && probe->engine_id != BY_BPF &&
         probe->engine_id != BY_SDTRIG))
        return;
    open_calls_note_sleepers(probe->open_calls);
    /* No stop follows when the main thread exits alone. */
    if (ending_threads_settle(probe->ending_threads))
        probe->target->host->callbacks->wake(probe->target->host->context);
    if (state->pending_flags || !probe_look(probe, true, &view) || view.is_unsure ||
        !hit_changed(state, &(struct hit_event){.old = view.old, .new = view.new})) {
        probe->last_mismatch = 0;
        return;
    }
    if (TAKE_AS(probe->last_mismatch, stamp) != stamp)
        return;
    if (engines_take_traps(probe))
        probe->target->host->callbacks->wake(probe->target->host->context);
    if (state->traps + 1 == stamp)
        mark_next_hit_uncertain(probe);
}

void probes_compare_at_exit(const struct target *target)
{
    PROBES_FOREACH (probe, target, BY_SLOTS)
        probe->differed_at_exit |= probe->has_unseen_calls && probe_has_changed(probe);
}

void probe_check_at_end(struct probe *probe)
{
    if (probe->has_unseen_calls && !(probe->state->pending_flags & HIT_NO_OLD) &&
        (probe->differed_at_exit || probe_has_changed(probe)))
        probe_notice_missed_write(probe);
}
