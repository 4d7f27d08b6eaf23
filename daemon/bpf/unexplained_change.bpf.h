/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The part of the x86 BPF program that remembers a change which one thread has found while others
 * run.
 *
 * Such a change may be a write whose trap is still on its way. That takes a few microseconds, but
 * any time at all if a hypervisor pauses the writer's CPU, so the finder cannot wait for it. It
 * leaves the old value alone, and the next trap decides what the change was. */
#pragma once

#include "daemon/bpf/missed_writes.bpf.h"

/* How long a trap may take to come, where something else could have made the change as well. */
enum { TRAP_DELAY_MAX_NS = 200000 };

#define STAMP_BUSY UINT64_MAX

ALWAYS_INLINE uint64_t count_of_traps(const struct probe_state *state)
{
    return *(const volatile uint64_t *)&state->traps;
}

/* Whether a write of another thread may have changed the bytes, and be yet to trap. */
ALWAYS_INLINE bool may_await_trap(const struct bpf_probe *probe, const struct task_struct *task)
{
    return !probe->tid && shares_address_space(task);
}

/* Reads the bytes, and remembers them if they differ from the old value. The first finder is kept,
 * unless a later one `may_be_cause` of the change. */
VERIFIED_ONCE int note_change(struct bpf_probe *probe, bool may_be_cause)
{
    union value first = {0}, second = {0};

    /* Patched stores change the bytes all the time, and note such a change by themselves. */
    if (!probe || has_patched_stores(probe))
        return 0;

    struct unexplained_change *change = &probe->unexplained;
    const uint64_t stamp = count_of_traps(&probe->state) + 1;
    const uint64_t earlier = *(const volatile uint64_t *)&change->stamp;
    const uint64_t size = bounded(probe->state.size, VALUE_MAX);

    /* The kernel copies byte by byte, so a single read can see half of another thread's store. */
    if (earlier >= stamp + may_be_cause || probe->is_within_string ||
        !read_user(NULL, probe->state.address, &first, size) ||
        !values_differ(&first, &probe->state.old) ||
        !read_user(NULL, probe->state.address, &second, size) || values_differ(&first, &second) ||
        __sync_val_compare_and_swap(&change->stamp, earlier, STAMP_BUSY) != earlier)
        return 0;
    value_copy(&change->value, &first);
    change->deadline = bpf_ktime_get_ns() + (may_be_cause ? TRAP_DELAY_MAX_NS : RACE_WINDOW_NS);
    change->cpu = bpf_get_smp_processor_id();
    change->thread = ((const struct task_struct *)bpf_get_current_task_btf())->pid;
    __atomic_exchange_n(&change->stamp, stamp, __ATOMIC_SEQ_CST);
    return 0;
}

ALWAYS_INLINE bool has_unexplained_change(const struct bpf_probe *probe)
{
    return probe->unexplained.stamp == probe->state.traps + 1;
}

/* At the first trap after a change was noted. The change was this trap's own write if it left the
 * same bytes, and if the trap can have been on its way: it is handled before anything else runs on
 * its CPU. `is_partial` is for a string instruction, which has written more bytes since. */
VERIFIED_ONCE int explain_change(struct scratch *scratch, struct bpf_probe *probe, bool is_partial)
{
    if (!scratch || !probe)
        return 0;

    const struct unexplained_change *change = &probe->unexplained;
    const struct task_struct *task = bpf_get_current_task_btf();
    const struct hit_event *hit = &scratch->hit;

    /* It was a write that the client or another process has told us of since. */
    if (!values_differ(&change->value, &probe->state.old))
        return 0;
    fetch_value(&(struct trap){.scratch = scratch, .probe = probe});
    scratch->has_value = false;

    const bool is_same = is_partial || !values_differ(&hit->new, &change->value);
    if (!is_same)
        value_copy(&probe->state.old, &change->value);
    if (!is_same || change->thread == task->pid || change->cpu == hit->cpu ||
        hit->event.time > change->deadline)
        probe->state.pending_flags |= HIT_UNCERTAIN;
    return 0;
}
