/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The part of the arm64 BPF program that takes a step to each subscriber, before and after it.
 *
 * If one instruction touches several slots, the kernel names only one, and sometimes a wrong one.
 * So the subscribers of a whole group of slots get the trap, and the worker decodes the instruction
 * where that leaves doubt. */
#pragma once

#include "daemon/bpf/kernel_copy.bpf.h"
#include "daemon/bpf/missed_writes.bpf.h"
#include "daemon/bpf/snapshots.bpf.h"

enum { RING_SUBSCRIBERS_MAX = 16 * BPF_SLOT_SUBSCRIBERS_MAX };

/* Starts a walk over the subscribers of every slot in the group. Returns false if the slot has been
 * freed meanwhile. */
ALWAYS_INLINE bool start_group_walk(struct scratch *scratch)
{
    const struct bpf_dispatch_table *dispatch_table = look_up(&dispatch, 0);

    if (!dispatch_table || !is_in_group(scratch->step.slot, scratch->step.group))
        return false;
    scratch->slot = scratch->step.slot;
    scratch->next = slot_at(dispatch_table, scratch->slot)->first;
    scratch->exception++;
    return true;
}

VERIFIED_ONCE int ends_group_walk(struct scratch *scratch)
{
    const struct bpf_dispatch_table *dispatch_table = look_up(&dispatch, 0);

    if (!scratch || !dispatch_table)
        return true;
    if (scratch->next)
        return false;
    scratch->slot = slot_at(dispatch_table, scratch->slot)->sibling;
    scratch->next = slot_at(dispatch_table, scratch->slot)->first;
    return scratch->slot == scratch->step.slot ||
           slot_at(dispatch_table, scratch->slot)->group != scratch->step.group;
}

ALWAYS_INLINE bool is_named_slot(const struct scratch *scratch)
{
    return (scratch->step.flags & STEP_NAMED) && scratch->slot == scratch->step.slot;
}

/* It is 0 if the bytes that the instruction is known to touch overlap the probe's. */
ALWAYS_INLINE uint64_t distance_to_probe(const struct access_step *step,
                                         const struct probe_state *state)
{
    const uint64_t last = step->address + (step->size ?: 1) - 1;

    if (last < state->address)
        return state->address - last;
    return step->address < state->address + state->size
               ? 0
               : step->address - state->address - state->size + 1;
}

/* Whether the instruction may touch the probe's bytes. It is true only once for each probe and
 * walk. */
VERIFIED_ONCE int may_be_touched(struct scratch *scratch, struct bpf_probe *probe)
{
    if (!scratch || !probe || (probe->tid && probe->tid != scratch->hit.tid))
        return false;

    const struct access_step *step = &scratch->step;
    const uint64_t reach = step->size ? 1 : arm64_reach(step->code);
    if ((step->flags & STEP_ONLY_READS) && !(probe->state.flags & PROBE_READS))
        return false;
    return (is_named_slot(scratch) || distance_to_probe(step, &probe->state) < reach) &&
           !((probe->state.flags & PROBE_SPLIT) &&
             is_repeat_of_exception(&(struct trap){.scratch = scratch, .probe = probe}));
}

/* Counts the trap for the next subscriber, as one that is no hit if `is_merged`. */
VERIFIED_ONCE int count_subscriber(struct scratch *scratch, bool is_merged)
{
    struct trap trap;
    struct bpf_subscriber *subscriber = next_subscriber(scratch, &trap);

    if (!subscriber || is_refused(&trap, subscriber))
        return 0;
    count_run(&trap);
    add_count(&trap.probe->state.drops.merged, is_merged && (trap.probe->state.flags & PROBE_LIVE));
    return 0;
}

static long count_more(uint32_t round __attribute__((unused)), struct trap *trap)
{
    count_subscriber(trap->scratch, false);
    return !trap->scratch->next;
}

static long merge_more(uint32_t round __attribute__((unused)), struct trap *trap)
{
    count_subscriber(trap->scratch, true);
    return !trap->scratch->next;
}

/* Reads the old value for the next subscriber, just before the access. */
VERIFIED_ONCE int prepare_subscriber(struct scratch *scratch)
{
    struct trap trap;
    struct bpf_subscriber *subscriber = next_subscriber(scratch, &trap);

    if (!subscriber || is_refused(&trap, subscriber))
        return 0;
    if (is_named_slot(scratch))
        count_run(&trap);
    if (!may_be_touched(scratch, trap.probe))
        return 0;
    if (scratch->step.flags & STEP_FORGOTTEN) {
        add_count(&trap.probe->state.drops.lost, is_named_slot(scratch));
    } else if (trap.subscriber_flags & SUBSCRIBER_MACHINE) {
        take_snapshot(&trap);
    } else {
        add_count(&trap.probe->open_steps, 1);
        /* A change at this point is either a missed write, or that of another thread's step. */
        refresh_old_value(&trap);
    }
    return 0;
}

static long prepare_more(uint32_t round __attribute__((unused)), struct trap *trap)
{
    prepare_subscriber(trap->scratch);
    return ends_group_walk(trap->scratch) != 0;
}

/* Tells the worker that a thread is stuck in an atomic sequence. It then moves the watch to ptrace
 * or, if that is on the whole machine, ends it. Returns true only the first time: the repeats are
 * caused by us. */
ALWAYS_INLINE bool report_blocked_sequence(const struct trap *trap)
{
    const uint32_t flags = trap->scratch->step.flags;
    const bool is_first = !(trap->probe->alarms & ALARM_EXCLUSIVE);

    if (is_first)
        raise_alarm(trap->probe, trap->bpf_client,
                    ALARM_EXCLUSIVE | (flags & STEP_32_BIT ? ALARM_32_BIT : 0));
    /* The worker may be waiting for this very sequence to be stepped. */
    if (trap->probe->is_traced && trap->task->ptrace && !(flags & STEP_FOREIGN))
        bpf_send_signal_thread(SIGNAL_STOP);
    return is_first;
}

/* Whether the stepped instruction has made an access that the probe wants. If it has yet to run,
 * the trap is counted as merged. */
VERIFIED_ONCE int has_accessed(struct scratch *scratch, struct bpf_probe *probe,
                               uint32_t bpf_client)
{
    const struct trap trap = {.scratch = scratch,
                              .probe = probe,
                              .task = bpf_get_current_task_btf(),
                              .bpf_client = bpf_client};

    if (!scratch || !probe)
        return false;

    const struct access_step *step = &scratch->step;
    const bool is_repeat =
        (step->flags & STEP_BLOCKED) && is_named_slot(scratch) && !report_blocked_sequence(&trap);
    if (step->flags & STEP_FOREIGN)
        return false;
    /* A probe that was armed during the step has not counted it. */
    if (probe->open_steps)
        add_count(&probe->open_steps, -1);
    if (is_repeat || !(step->flags & STEP_HAS_RUN)) {
        add_count(&probe->state.drops.merged,
                  is_named_slot(scratch) && (probe->state.flags & PROBE_LIVE));
        return false;
    }
    return !(step->size && distance_to_probe(step, &probe->state)) &&
           (step->access != HIT_READ || (probe->state.flags & PROBE_READS));
}

/* Whether the bytes have changed while no thread was being stepped through an access to them. */
VERIFIED_ONCE int has_missed_write(struct scratch *scratch, struct bpf_probe *probe)
{
    if (!scratch || !probe || !is_in_group(scratch->slot, scratch->step.group))
        return false;

    const uint64_t runs = __atomic_fetch_or(&probe->runs, 0, __ATOMIC_SEQ_CST);
    scratch->has_value = false;
    return !probe->open_steps && !probe->state.pending_flags && has_changed(scratch, probe) &&
           runs == __atomic_fetch_or(&probe->runs, 0, __ATOMIC_SEQ_CST);
}

/* The hit flags that say how sure it is that the instruction touched the probe's bytes. */
VERIFIED_ONCE uint32_t attribute_step(const struct scratch *scratch,
                                      const struct probe_state *state)
{
    if (!scratch || !state)
        return 0;

    const struct access_step *step = &scratch->step;
    const bool is_known = step->size || (scratch->flags & HIT_KERNEL) || is_named_slot(scratch);
    const uint32_t flags = step->access | (scratch->flags & HIT_KERNEL ? 0 : HIT_EXACT);
    if (is_known && !distance_to_probe(step, state))
        return flags;
    return flags | HIT_NEARBY | (is_named_slot(scratch) ? 0 : HIT_OTHER_SLOT);
}

/* Fills in the values of a watch on one process. */
VERIFIED_ONCE int compare_with_old_value(struct scratch *scratch, struct bpf_probe *probe)
{
    if (!scratch || !probe)
        return 0;

    struct hit_event *hit = &scratch->hit;
    /* These bytes were most likely not touched, so their being unchanged does not suggest a
     * race. */
    if ((hit->flags & HIT_NEARBY) && !has_changed(scratch, probe)) {
        value_copy(&hit->old, &hit->new);
        hit->flags |= probe->state.pending_flags | (scratch->flags & HIT_NO_NEW);
        hit->races = probe->state.races;
    } else {
        read_value(&(struct trap){.scratch = scratch, .probe = probe});
    }
    return 0;
}

/* Joins the traps of one copy by the kernel. The worker has only the user's registers, so a copy
 * that may have missed the bytes counts only if it changed them. */
VERIFIED_ONCE int take_kernel_copy(struct scratch *scratch, struct bpf_probe *probe)
{
    if (!scratch || !probe)
        return false;

    struct hit_event *hit = &scratch->hit;
    if ((hit->flags & HIT_NEARBY) && !values_differ(&hit->old, &hit->new))
        return false;
    hit->flags &= ~(HIT_NEARBY | HIT_OTHER_SLOT);
    if (probe->copy.access != scratch->step.access)
        probe->copy.reported = false;
    probe->copy.access = scratch->step.access;
    follow_copy(scratch, probe, scratch->step.address);
    join_copy(probe, hit);
    return true;
}

ALWAYS_INLINE bool take_access(struct trap *trap)
{
    struct bpf_probe *probe = trap->probe;
    struct scratch *scratch = trap->scratch;
    const bool is_after_call = scratch->step.flags & STEP_AFTER_CALL;

    if (!may_be_touched(scratch, probe) ||
        !(is_after_call ? has_missed_write(scratch, probe)
                        : has_accessed(scratch, probe, trap->bpf_client)))
        return false;
    scratch->hit.flags |= is_after_call ? HIT_UNTRAPPED : attribute_step(scratch, &probe->state);
    if (trap->subscriber_flags & SUBSCRIBER_MACHINE)
        compare_with_snapshot(scratch, probe, trap->subscriber_flags);
    else
        compare_with_old_value(scratch, probe);
    if ((scratch->hit.flags & (HIT_KERNEL | HIT_UNTRAPPED)) == HIT_KERNEL)
        return take_kernel_copy(scratch, probe);
    probe->copy.reported = false;
    return true;
}

static long handle_more(uint32_t round __attribute__((unused)), struct trap *trap)
{
    handle_subscriber(trap->scratch);
    return ends_group_walk(trap->scratch) != 0;
}

/* Reports the hit in the scratch space to the subscribers of the group in `scratch->step`. */
VERIFIED_ONCE int handle_group(struct scratch *scratch)
{
    struct trap trap = {.scratch = scratch, .task = bpf_get_current_task_btf()};

    if (!scratch)
        return 0;
    finish_registers(&trap);
    if (start_group_walk(scratch))
        bpf_loop(RING_SUBSCRIBERS_MAX, handle_more, &trap, 0);
    return 0;
}
