/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The part of the arm64 BPF program that finds the values of a system-wide watch. At a user address
 * each process has other bytes, so there is no one old value to keep. Each step reads its own. */
#pragma once

#include "daemon/bpf/open_step.bpf.h"

enum { STEP_COUNT_BITS = 10, VMA_SHARED = 8 };

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1 << STEP_COUNT_BITS);
    __type(key, uint32_t);
    __type(value, uint64_t);
} step_counts SEC(".maps");

/* Counts the start or the end of a step through the snapshot's bytes, and returns the count before.
 * If no other step has started or ended in between, the end gets one more than the start. There is
 * a count for the whole machine, and one for each address space. */
ALWAYS_INLINE uint64_t count_step(const struct snapshot *snapshot, bool in_own_space)
{
    const struct task_struct *task = bpf_get_current_task_btf();
    const uint64_t space = in_own_space ? (uint64_t)BPF_CORE_READ(task, mm) + 1 : 0;
    const uint64_t key = snapshot->address * VALUE_MAX + snapshot->size + space;
    uint64_t *count =
        look_up(&step_counts, key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - STEP_COUNT_BITS));

    return count ? __atomic_fetch_add(count, 1, __ATOMIC_SEQ_CST) : 0;
}

/* Returns the index of the snapshot of the probe's bytes, or the next free one. */
VERIFIED_ONCE uint64_t find_snapshot(const struct open_step *open, const struct probe_state *state)
{
    uint32_t i = 0;

    if (!open || !state)
        return SNAPSHOTS_MAX;
    while (i < SNAPSHOTS_MAX && i < open->snapshot_count &&
           (open->snapshots[i].address != state->address || open->snapshots[i].size != state->size))
        i++;
    return i;
}

ALWAYS_INLINE void take_snapshot(const struct trap *trap)
{
    const struct probe_state *state = &trap->probe->state;
    struct open_step *open = find_open_step(trap->scratch->step.flags & STEP_IN_KERNEL, 0);
    const uint64_t index = find_snapshot(open, state);

    if (!open || index >= SNAPSHOTS_MAX || index < open->snapshot_count)
        return;

    struct snapshot *snapshot = &open->snapshots[bounded(index, SNAPSHOTS_MAX - 1)];
    open->snapshot_count++;
    snapshot->address = state->address;
    snapshot->size = state->size;
    snapshot->steps[false] = count_step(snapshot, false);
    snapshot->steps[true] = count_step(snapshot, true);
    fetch_value(trap);
    value_copy(&snapshot->value, &trap->scratch->hit.new);
    snapshot->flags = trap->scratch->flags & HIT_NO_NEW ? HIT_NO_OLD : 0;
}

static long check_privacy(struct task_struct *task __attribute__((unused)),
                          const struct vm_area_struct *mapping, uint64_t *is_private)
{
    *is_private = !(mapping->vm_flags & VMA_SHARED);
    return 0;
}

/* Marks the snapshot as uncertain if another step may have changed the same memory meanwhile. */
VERIFIED_ONCE int close_snapshot(struct snapshot *snapshot)
{
    uint64_t is_private = false;

    if (!snapshot)
        return 0;

    const bool was_alone = count_step(snapshot, false) == snapshot->steps[false] + 1;
    const bool was_alone_in_space = count_step(snapshot, true) == snapshot->steps[true] + 1;
    if (was_alone)
        return 0;
    if (was_alone_in_space && (int64_t)snapshot->address >= 0)
        bpf_find_vma(bpf_get_current_task_btf(), snapshot->address, check_privacy, &is_private, 0);
    snapshot->flags |= is_private ? 0 : HIT_UNCERTAIN;
    return 0;
}

/* Call once, at the end of the step. */
ALWAYS_INLINE void close_snapshots(struct open_step *open)
{
    for (uint32_t i = 0; i < SNAPSHOTS_MAX && i < open->snapshot_count; i++)
        close_snapshot(&open->snapshots[i]);
}

/* Fills in the hit's values. A step that lay wholly within this one cannot tell that it raced, so
 * the race is counted, and the worker marks the recent hits. Reads that overlap do not race. */
VERIFIED_ONCE int compare_with_snapshot(struct scratch *scratch, struct bpf_probe *probe,
                                        uint32_t subscriber_flags)
{
    if (!scratch || !probe)
        return 0;

    struct hit_event *hit = &scratch->hit;
    const struct open_step *open = find_open_step(scratch->step.flags & STEP_IN_KERNEL, 0);
    const uint64_t index = find_snapshot(open, &probe->state);

    fetch_value(
        &(struct trap){.scratch = scratch, .probe = probe, .subscriber_flags = subscriber_flags});
    hit->flags |= scratch->flags & HIT_NO_NEW;
    if (open && index < open->snapshot_count) {
        const struct snapshot *snapshot = &open->snapshots[bounded(index, SNAPSHOTS_MAX - 1)];

        value_copy(&hit->old, &snapshot->value);
        hit->flags |= snapshot->flags;
    } else {
        hit->old = (union value){0};
        hit->flags |= HIT_NO_OLD;
    }
    if ((probe->state.flags & PROBE_READS) && !values_differ(&hit->old, &hit->new))
        hit->flags &= ~HIT_UNCERTAIN;
    add_count(&probe->state.races, hit->flags & HIT_UNCERTAIN);
    hit->races = probe->state.races;
    return 0;
}
