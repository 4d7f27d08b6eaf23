/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The part of the x86 BPF program that finds the watches on an address space.
 *
 * A watch belongs to an address space, and not to a process: a child from vfork or CLONE_VM writes
 * its parent's bytes, and a forked child writes a copy. perf cannot tell the two apart, so both
 * inherit the slots, and this program compares address spaces. */
#pragma once

#include "daemon/bpf/missed_writes.bpf.h"
#include "daemon/bpf/threads.bpf.h"

enum { WALK_STEPS_MAX = 2 * BPF_SUBSCRIBERS_MAX };

/* The kernel never uses this number twice, unlike the address of an mm_struct. It is 0 for a task
 * without an address space. */
ALWAYS_INLINE uint64_t address_space_of(const struct task_struct *task)
{
    return task->mm->context.ctx_id;
}

/* Whether the task has inherited the slot with a copy of the address space. */
ALWAYS_INLINE bool is_in_forked_child(const struct bpf_slot *slot, const struct task_struct *task)
{
    return slot->address_space && slot->address_space != address_space_of(task);
}

/* Whether the task belongs to a child of `process`, which is taken from a slot. */
ALWAYS_INLINE bool is_in_child(int32_t process, const struct task_struct *task)
{
    return process && process != task->tgid;
}

/* The broker runs this to identify the thread that its newest perf event is on. It fills in the
 * slot whose index is the argument, and returns whether another process may share the address
 * space. */
SEC("raw_tp")
int on_owner_query(const uint64_t *arguments)
{
    const struct task_struct *task = newest_event_target();
    struct bpf_dispatch_table *dispatch_table = look_up(&dispatch, 0);

    if (!dispatch_table)
        return 0;

    struct bpf_slot *slot = slot_at(dispatch_table, arguments[0]);
    slot->address_space = BPF_CORE_READ(task, mm, context.ctx_id);
    slot->process = BPF_CORE_READ(task, tgid);
    slot->thread = slot->flags & SLOT_ONE_THREAD ? BPF_CORE_READ(task, pid) : 0;
    /* A main thread that has exited still counts as a thread, but has left the address space. */
    return BPF_CORE_READ(task, mm, mm_users.counter) + !BPF_CORE_READ(task, group_leader, mm) !=
           BPF_CORE_READ(task, signal, nr_threads);
}

/* A walk over the subscribers of the slots that have this address space and thread. */
struct slot_walk {
    uint64_t address_space;
    int32_t thread; /* 0 for the slots that cover every thread */
    uint32_t next_slot, next_subscriber;
    uint32_t slot, group, subscriber; /* where the walk is now */
    int32_t process;                  /* of that slot */
};

ALWAYS_INLINE uint32_t first_in_bucket(const struct bpf_dispatch_table *dispatch_table,
                                       uint64_t address_space, int32_t thread)
{
    return dispatch_table->buckets[bounded(bucket_of(address_space, thread), BPF_BUCKETS - 1)];
}

ALWAYS_INLINE bool walk_is_over(const struct slot_walk *walk)
{
    return !walk->next_slot && !walk->next_subscriber;
}

/* Whether the slot is another process's, and this one has not inherited it. */
ALWAYS_INLINE bool is_slot_of_other_process(const struct bpf_slot *slot,
                                            const struct task_struct *task)
{
    return !(slot->flags & SLOT_COVERS_CHILDREN) && slot->process != task->tgid;
}

/* Takes one step of the walk. Returns true if it has reached a probe that the client may still see,
 * and fills in `trap` for it. Each probe is visited once, however many slots it has. If
 * `other_processes` is set, only the slots of other processes in the address space are visited, and
 * otherwise only the rest. */
ALWAYS_INLINE bool walk_to_next_probe(struct slot_walk *walk, bool other_processes,
                                      struct trap *trap)
{
    struct bpf_dispatch_table *dispatch_table = look_up(&dispatch, 0);
    struct task_struct *task = bpf_get_current_task_btf();

    if (!walk || !dispatch_table)
        return false;
    if (!walk->next_subscriber) {
        const struct bpf_slot *slot = slot_at(dispatch_table, walk->next_slot);

        walk->slot = walk->next_slot;
        walk->group = *(const volatile uint32_t *)&slot->group;
        walk->next_slot = slot->next_in_bucket;
        if (slot->address_space != walk->address_space || slot->thread != walk->thread ||
            is_slot_of_other_process(slot, task) != other_processes)
            return false;
        walk->process = slot->process;
        walk->next_subscriber = slot->first;
    }
    walk->subscriber = walk->next_subscriber;

    struct bpf_subscriber *subscriber = subscriber_at(dispatch_table, walk->subscriber);
    walk->next_subscriber = subscriber->next;
    /* A task that has left its address space reads nothing, and no longer shows who may trace it.
     */
    return take_subscriber(subscriber, walk->slot, trap) &&
           (trap->subscriber_flags & SUBSCRIBER_FIRST_SLOT) &&
           is_in_group(walk->slot, walk->group) &&
           (!address_space_of(task) || !is_refused(trap, subscriber));
}

/* With --forks, a child that shares its parent's address space has watches of its own. A write by
 * either process is the old value for the next hit of both. */
VERIFIED_ONCE int pass_value_to_next(struct slot_walk *walk, struct scratch *scratch)
{
    struct trap trap = {.scratch = scratch};

    if (!scratch || !walk_to_next_probe(walk, true, &trap))
        return 0;
    if (trap.probe->state.address == scratch->value_address && has_changed(scratch, trap.probe))
        adopt_value(&trap);
    return 0;
}

struct value_walk {
    struct slot_walk slots;
    struct scratch *scratch;
};

static long pass_value_more(uint32_t round __attribute__((unused)), struct value_walk *walk)
{
    pass_value_to_next(&walk->slots, walk->scratch);
    return walk_is_over(&walk->slots);
}

VERIFIED_ONCE int pass_value_to_other_processes(struct scratch *scratch)
{
    const struct bpf_dispatch_table *dispatch_table = look_up(&dispatch, 0);
    const uint64_t address_space = address_space_of(bpf_get_current_task_btf());

    if (!dispatch_table || !scratch || !scratch->has_value)
        return 0;

    struct value_walk walk = {{.address_space = address_space,
                               .next_slot = first_in_bucket(dispatch_table, address_space, 0)},
                              scratch};

    bpf_loop(WALK_STEPS_MAX, pass_value_more, &walk, 0);
    return 0;
}
