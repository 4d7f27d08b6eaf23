/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The part of the BPF program that finds changes which no slot saw. */
#pragma once

#include "daemon/bpf/dispatch.bpf.h"

/* With interrupts on, the broker does not wait for the program before it gives a place to another
 * process. So a listener that was taken up then is still the slot's only if this holds afterwards.
 */
ALWAYS_INLINE bool is_in_group(uint32_t slot, uint32_t group)
{
    const struct bpf_dispatch_table *all = look_up(&dispatch, 0);

    return all && slot_at(all, slot)->group == group;
}

/* Reads the bytes. */
VERIFIED_ONCE int has_changed(struct scratch *scratch, struct bpf_probe *probe)
{
    if (!scratch || !probe)
        return false;
    fetch_value(&(struct trap){.scratch = scratch, .probe = probe});
    return values_differ(&scratch->hit.new, &probe->state.old) && !(scratch->flags & HIT_NO_NEW);
}

/* Takes the bytes that has_changed() has read for the old value. If they hold a write of another
 * thread whose trap is on its way, that trap shows no change, and so counts as a race. */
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

/* Reads the bytes again just before an access. */
ALWAYS_INLINE void refresh_old_value(const struct trap *trap)
{
    struct bpf_probe *probe = trap->probe;
    struct probe_state *state = &probe->state;
    const bool changed = has_changed(trap->scratch, probe);
    const uint64_t pending_flags = state->pending_flags;
    /* Unless the page is new, the change may be a write of another thread that is still to trap. */
    const bool is_unseen = probe->is_absent || !(trap->scratch->flags & HIT_THREADED);

    if (trap->scratch->flags & HIT_NO_NEW)
        return;
    if (changed || (pending_flags & HIT_NO_OLD))
        adopt_value(trap);
    probe->is_absent = false;
    if (!changed || pending_flags)
        return;
    if (!is_unseen)
        state->pending_flags |= HIT_UNCERTAIN;
    else if ((state->flags & (PROBE_LIVE | PROBE_SHARED)) == PROBE_LIVE)
        raise_alarm(probe, trap->bpf_client, ALARM_UNSEEN_CHANGE);
}
