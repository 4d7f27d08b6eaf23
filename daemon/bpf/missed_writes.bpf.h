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
    uint64_t difference = 0;

    if (!scratch || !probe)
        return false;
    fetch_value(&(struct trap){.scratch = scratch, .probe = probe});
    for (int i = 0; i < VALUE_WORDS; i++)
        difference |= scratch->hit.new.words[i] ^ probe->state.old.words[i];
    return difference && !(scratch->flags & HIT_NO_NEW);
}

/* Just before an access. */
ALWAYS_INLINE void refresh_old_value(const struct trap *trap)
{
    struct probe_state *state = &trap->probe->state;

    if (!has_changed(trap->scratch, trap->probe))
        return;
    value_copy(&state->old, &trap->scratch->hit.new);
    if (trap->scratch->flags & HIT_THREADED)
        state->pending_flags |= HIT_UNCERTAIN;
    else if ((state->flags & (PROBE_LIVE | PROBE_SHARED)) == PROBE_LIVE && !state->pending_flags)
        raise_alarm(trap->probe, trap->bpf_client, ALARM_UNSEEN_CHANGE);
}
