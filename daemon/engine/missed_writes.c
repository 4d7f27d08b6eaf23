/* Changes to watched bytes that no trap has told of. */
#include "daemon/engine/missed_writes.h"

#include "daemon/tracee/syscall/syscall_memory.h"

enum syscall_effect probe_syscall_effect(const struct probe *probe, const struct system_call *call,
                                         int64_t result)
{
    const struct arch *arch = probe->target->arch;
    const struct memory memory = target_memory(probe->target);
    const struct call_context context = {arch, &memory, .wants_reads = false};
    AUTO(array_free) UT_array *pieces = ARRAY_NEW(struct syscall_buffer);
    uint64_t left = MAX(result, 0);

    syscall_memory_find(&(struct syscall_memory){.pieces = pieces}, syscall_rule_of(arch, call),
                        call, &context);
    ARRAY_FOREACH (const struct syscall_buffer, piece, pieces) {
        const uint64_t size = syscall_buffer_extent(piece, result, &left);

        if (piece->writes &&
            ranges_overlap(piece->address, size, probe->state->address, probe->state->size))
            return syscall_buffer_is_anywhere(piece) ? EFFECT_ANYWHERE : EFFECT_BY_ARGUMENT;
    }
    return EFFECT_NOT;
}

static enum syscall_effect find_reach(const struct probe *probe, struct thread *thread)
{
    return probe_syscall_effect(probe, &thread->call,
                                thread->in_call ? INT32_MAX : thread_call_result(thread));
}

/* Whether it has been in a call since the bytes were last looked at. */
static bool is_suspect(const struct thread *thread, const struct thread *current)
{
    if (thread->call.number < 0 || thread->state == THREAD_GONE)
        return false;
    if (thread->in_call)
        return !thread_is_entering_call(thread);
    return thread_is_leaving_call(thread) && (thread == current || thread->waiting);
}

static void put_in_doubt(struct probe *probe)
{
    const uint64_t pending_flags =
        __atomic_fetch_or(&probe->state->pending_flags, HIT_UNCERTAIN, __ATOMIC_SEQ_CST);

    if (!(pending_flags & HIT_UNCERTAIN) && !(probe->state->flags & PROBE_SHARED) &&
        !target_is_forbidden(probe->target))
        probe_notice(probe, "the bytes have changed unseen, as by another process, a device or "
                            "the kernel; the next hit is uncertain");
}

void probe_explain_change(struct probe *probe, const struct thread *current)
{
    struct thread *culprit = NULL;
    enum syscall_effect best = EFFECT_NOT;
    unsigned able = 0;

    for (struct thread *thread = probe->target->tracee->threads; thread; thread = thread->next) {
        const enum syscall_effect reach = is_suspect(thread, current) && probe_covers(probe, thread)
                                              ? find_reach(probe, thread)
                                              : EFFECT_NOT;

        able += reach != EFFECT_NOT;
        if (reach > best || (reach && reach == best && !thread->in_call)) {
            culprit = thread;
            best = reach;
        }
    }
    if (!culprit) {
        probe_remember(probe);
        put_in_doubt(probe);
    } else if (probe->access == ACCESS_READ) {
        probe_remember(probe);
    } else if (culprit->in_call) {
        /* It is a hit once the call returns. Only one that comes sooner is in doubt. */
        culprit->is_awaited |= !(probe->state->pending_flags & HIT_UNCERTAIN);
        probe->state->pending_flags |= HIT_UNCERTAIN;
    } else {
        const bool is_sure = able == 1 && best == EFFECT_BY_ARGUMENT;

        if (culprit->is_awaited)
            probe->state->pending_flags &= ~HIT_UNCERTAIN;
        probe_on_trap(
            probe, &(struct trap){.thread = culprit,
                                  .flags = HIT_KERNEL | HIT_WRITE | (is_sure ? 0 : HIT_UNCERTAIN),
                                  .pc = thread_pc(culprit),
                                  .syscall = culprit->call.is_compat ? -1 : culprit->call.number});
    }
}

/* A trap may be on its way, so it takes two looks with no change reported in between. */
void probe_look_for_change(struct probe *probe, uint64_t *suspicion)
{
    const struct probe_state *state = probe->state;
    const uint64_t stamp = state->last_change.time + 1;
    struct hit_event look = {.old = state->old};

    if (!probe_wants_kernel_writes(probe) || probe->tid || probe->target->pid == WHOLE_MACHINE ||
        (!probe->target->arch->slots.traps_after && probe->engine_id != BY_BPF))
        return;
    if (state->pending_flags || !probe_read(probe, &look.new) || !hit_changed(state, &look))
        *suspicion = 0;
    else if (TAKE_AS(*suspicion, stamp) == stamp)
        put_in_doubt(probe);
}
