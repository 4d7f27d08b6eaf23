/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The part of the BPF program that finds changes which no slot has trapped. */
#pragma once

#include "daemon/bpf/dispatch.bpf.h"

/* Whether the slot still belongs to `group`. The broker does not wait for a program that runs with
 * interrupts on before it reuses a slot's index for another process. So such a program checks this
 * after it has read a subscriber. */
ALWAYS_INLINE bool is_in_group(uint32_t slot, uint32_t group)
{
    const struct bpf_dispatch_table *dispatch_table = look_up(&dispatch, 0);

    return dispatch_table && slot_at(dispatch_table, slot)->group == group;
}

/* Reads the bytes into the hit's `new`, and returns whether they differ from the old value. */
VERIFIED_ONCE int has_changed(struct scratch *scratch, struct bpf_probe *probe)
{
    if (!scratch || !probe)
        return false;
    if (has_patched_stores(probe))
        fetch_patched_value(scratch, probe, true);
    else
        fetch_value(&(struct trap){.scratch = scratch, .probe = probe});
    return values_differ(&scratch->hit.new, &probe->state.old) && !(scratch->flags & HIT_NO_NEW);
}

/* Makes the bytes that has_changed() has read the old value. If another thread has just written
 * them and its trap is still to come, that trap will show no change, and so will count as a
 * race. */
ALWAYS_INLINE void adopt_value(const struct trap *trap)
{
    struct probe_state *state = &trap->probe->state;
    const struct hit_event *hit = &trap->scratch->hit;

    if (trap->scratch->flags & HIT_NO_NEW)
        return;
    value_copy(&state->old, &hit->new);
    state->last_change = (struct accessor){hit->event.time, hit->tid, hit->cpu};
    __atomic_fetch_and(&state->pending_flags, ~(uint64_t)HIT_NO_OLD, __ATOMIC_SEQ_CST);
}

/* Reads the old value anew, just before an access. */
ALWAYS_INLINE void refresh_old_value(const struct trap *trap)
{
    struct bpf_probe *probe = trap->probe;
    struct probe_state *state = &probe->state;
    const bool changed = has_changed(trap->scratch, probe);
    const uint64_t pending_flags = state->pending_flags;
    /* Unless the page is new, the change may be the write of another thread whose trap is to
     * come. */
    const bool is_missed_write = probe->is_absent || !(trap->scratch->flags & HIT_THREADED);

    if (trap->scratch->flags & HIT_NO_NEW)
        return;
    if (changed || (pending_flags & HIT_NO_OLD))
        adopt_value(trap);
    probe->is_absent = false;
    if (!changed || pending_flags)
        return;
    if (!is_missed_write)
        state->pending_flags |= HIT_UNCERTAIN;
    else if ((state->flags & (PROBE_LIVE | PROBE_SHARED)) == PROBE_LIVE)
        raise_alarm(probe, trap->bpf_client, ALARM_MISSED_WRITE);
}
