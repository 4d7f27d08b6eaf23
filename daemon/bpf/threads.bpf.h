/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The part of the BPF program that tells the broker which threads have the perf events that it has
 * just opened. Nothing in user space can tell that while threads are being created: a listing of
 * /proc/PID/task can end early, and a thread that has inherited a breakpoint can show all its slots
 * as free, because perf exchanges the events of related threads when it switches between them.
 *
 * The broker runs it with BPF_PROG_TEST_RUN. For a raw tracepoint program the kernel then holds the
 * RCU read lock, so no thread or event is freed during the walk. */
#pragma once

#include "daemon/bpf/dispatch.bpf.h"

enum {
    LIST_WALK_MAX = 1 << 22,
    TASK_FLAG_EXITING = 4,     /* PF_EXITING */
    TASK_STATE_BLOCKED = 2,    /* TASK_UNINTERRUPTIBLE */
    EVENT_TYPE_BREAKPOINT = 5, /* PERF_TYPE_BREAKPOINT */
    BREAKPOINT_ON_CODE = 4,    /* HW_BREAKPOINT_X */
    SYSCALL_CLONE_32_BIT = 120,
    SYSCALL_CLONE3 = 435,
};

/* Whether the thread last entered the kernel to call clone. Each architecture defines it. */
ALWAYS_INLINE bool has_entered_clone(const void *user_registers);

#define CONTAINER(node, type, member)                                                              \
    ((const type *)((const char *)(node) - bpf_core_field_offset(((type *)0)->member)))

struct thread_walk {
    struct thread_query query;
    const struct task_struct *broker;
    uint32_t pid_level;
    uint64_t registers_offset; /* of a thread's user registers in its kernel stack */
    const struct list_head *threads_head, *thread_node, *events_head, *event_node;
    const struct task_struct *parent;
    const struct list_head *child_node;
    /* These describe the thread that is being examined. */
    uint32_t slots, new_slots, new_events, unfinished_events;
    /* These add up over all threads. */
    uint32_t unarmed_tid, most_slots, is_partly_armed, is_cloning, is_unreliable;
};

enum link { LINK_NEXT, LINK_PREVIOUS };

/* The layout of a list node never changes, so it needs no relocation. */
ALWAYS_INLINE const struct list_head *follow(const struct list_head *node, enum link link)
{
    const struct list_head *other = NULL;

    bpf_probe_read_kernel(&other, sizeof(void *), (void *const *)node + link);
    return other;
}

/* The thread's id in the broker's pid namespace. */
ALWAYS_INLINE uint32_t tid_of(const struct thread_walk *walk, const struct task_struct *task)
{
    const struct upid *number = number_at(BPF_CORE_READ(task, thread_pid), walk->pid_level);

    return BPF_CORE_READ(number, nr);
}

/* Before Linux 6.2 the field is an array, whose last element is for breakpoints and other software
 * events. */
ALWAYS_INLINE const struct perf_event_context *events_of(const struct task_struct *task)
{
    const struct task_struct___event_array *old = (const void *)task;

    if (bpf_core_field_exists(task->perf_event_ctxp))
        return BPF_CORE_READ(task, perf_event_ctxp);
    return BPF_CORE_READ(old, perf_event_ctxp[1]);
}

/* Returns whether the list has ended. */
VERIFIED_ONCE int count_next_event(struct thread_walk *walk)
{
    if (!walk)
        return 1;
    walk->event_node = follow(walk->event_node, LINK_NEXT);
    if (!walk->event_node || walk->event_node == walk->events_head)
        return 1;

    const struct perf_event *event = CONTAINER(walk->event_node, struct perf_event, event_entry);
    const struct perf_event *original = BPF_CORE_READ(event, parent) ?: event;
    const bool is_slot =
        BPF_CORE_READ(event, attr.type) == EVENT_TYPE_BREAKPOINT &&
        (walk->query.counts_code_slots || BPF_CORE_READ(event, attr.bp_type) != BREAKPOINT_ON_CODE);
    const struct task_struct *owner = BPF_CORE_READ(original, owner);

    walk->slots += is_slot;
    /* perf may have passed the original to a child process, whose exec then takes its owner away.
     * The copies in the threads live on. */
    if ((owner && owner != walk->broker) ||
        BPF_CORE_READ(original, id) <= walk->query.last_old_event)
        return 0;
    walk->new_events++;
    walk->new_slots += is_slot;
    walk->unfinished_events += !BPF_CORE_READ(event, prog) ||
                               (int32_t)BPF_CORE_READ(event, state) < PERF_EVENT_STATE_INACTIVE;
    return 0;
}

/* A loop's context must lie in its caller's own stack, so it is a pointer to the walk. */
static long count_event(uint32_t round __attribute__((unused)), struct thread_walk *const *walk)
{
    return count_next_event(*walk) != 0;
}

/* Between copying the perf events and linking the new thread, clone sleeps only uninterruptibly. */
ALWAYS_INLINE bool may_be_cloning(const struct thread_walk *walk, const struct task_struct *task)
{
    const uint32_t state = BPF_CORE_READ(task, __state);

    return (!state || state == TASK_STATE_BLOCKED) &&
           has_entered_clone((const char *)BPF_CORE_READ(task, stack) + walk->registers_offset);
}

/* `address` is a task's. Returns whether the counts mean anything. */
VERIFIED_ONCE int count_events(struct thread_walk *walk, uint64_t address)
{
    const struct task_struct *task = (const void *)address;
    const struct perf_event_context *events = events_of(task);

    if (!walk)
        return false;
    walk->slots = walk->new_slots = walk->new_events = walk->unfinished_events = 0;
    walk->event_node = walk->events_head = &events->event_list;
    if (events)
        bpf_loop(LIST_WALK_MAX, count_event, &(struct thread_walk *){walk}, 0);
    /* The flag is set before an exiting thread loses its events, so it is read after them. */
    if (BPF_CORE_READ(task, flags) & TASK_FLAG_EXITING)
        return false;
    /* perf has given those events to another thread meanwhile, which may be the one that exits. */
    const bool has_swapped = events_of(task) != events;
    walk->is_unreliable |= has_swapped;
    return !has_swapped;
}

/* Any child's event that lacks the program would count traps as lost hits, and a child in the same
 * address space needs all the slots. The youngest child is at the list's end. */
static long examine_next_child(uint32_t round __attribute__((unused)),
                               struct thread_walk *const *context)
{
    struct thread_walk *walk = *context;
    const struct list_head *last = walk->child_node;
    walk->child_node = follow(last, LINK_PREVIOUS);
    if (!walk->child_node || walk->child_node == &walk->parent->children)
        return 1;
    /* A child that has been reaped points at itself. */
    if (walk->child_node == last) {
        walk->is_unreliable = true;
        return 1;
    }

    const struct task_struct *child = CONTAINER(walk->child_node, struct task_struct, sibling);
    const struct task_struct *parent = walk->parent;
    if (BPF_CORE_READ(child, start_time) < walk->query.children_since)
        return 1;
    if (count_events(walk, (uint64_t)child))
        walk->is_partly_armed |=
            walk->unfinished_events || (walk->new_slots != walk->query.new_slots &&
                                        BPF_CORE_READ(child, mm) == BPF_CORE_READ(parent, mm));
    return 0;
}

VERIFIED_ONCE int examine_thread(struct thread_walk *walk, uint64_t address)
{
    const struct task_struct *task = (const void *)address;

    if (!walk)
        return 0;

    const uint32_t tid = tid_of(walk, task);
    if (!count_events(walk, address))
        return 0;
    if (walk->slots > walk->most_slots)
        walk->most_slots = walk->slots;
    walk->is_cloning |= may_be_cloning(walk, task);
    if (!walk->new_events)
        walk->unarmed_tid = tid;
    else if (walk->unfinished_events || walk->new_slots != walk->query.new_slots)
        walk->is_partly_armed = true;
    /* A clone that has been seen to be over has linked its child. */
    walk->parent = task;
    walk->child_node = &task->children;
    if (walk->query.children_since)
        bpf_loop(LIST_WALK_MAX, examine_next_child, &(struct thread_walk *){walk}, 0);
    return 0;
}

/* New threads are added at the list's end, so a walk that gets there has seen all that exist. */
static long examine_next_thread(uint32_t round __attribute__((unused)), struct thread_walk *walk)
{
    const struct list_head *last = walk->thread_node;

    if (!walk->query.is_for_one_thread) {
        walk->thread_node = follow(last, LINK_NEXT);
        /* A thread that has left the list still points at what was then its end. */
        if (!walk->thread_node || walk->thread_node == walk->threads_head) {
            walk->is_unreliable |= follow(walk->threads_head, LINK_PREVIOUS) != last;
            return 1;
        }
    }
    examine_thread(walk, (uint64_t)CONTAINER(walk->thread_node, struct task_struct, thread_node));
    return walk->query.is_for_one_thread != 0;
}

/* The verifier allows no arithmetic on the helper's result until it has been copied as bytes. */
ALWAYS_INLINE uint64_t find_registers_offset(void)
{
    struct task_struct *own = bpf_get_current_task_btf();
    const long registers = bpf_task_pt_regs(own);
    uint64_t address = 0;

    bpf_probe_read_kernel(&address, sizeof address, &registers);
    return address - (uint64_t)BPF_CORE_READ(own, stack);
}

/* The thread that the caller's newest perf event is on. */
ALWAYS_INLINE const struct task_struct *newest_event_target(void)
{
    const struct task_struct *own = (const void *)bpf_get_current_task();
    const struct perf_event *newest =
        CONTAINER(follow(&own->perf_event_list, LINK_PREVIOUS), struct perf_event, owner_entry);

    return BPF_CORE_READ(newest, hw.target);
}

/* Returns a union thread_report. */
SEC("background")
int on_thread_query(const struct thread_query *query)
{
    const struct task_struct *broker = (const void *)bpf_get_current_task();
    struct thread_walk walk = {.query = *query,
                               .broker = broker,
                               .pid_level = BPF_CORE_READ(broker, thread_pid, level),
                               .registers_offset = find_registers_offset()};
    const struct task_struct *target = newest_event_target();
    const struct signal_struct *process = BPF_CORE_READ(target, signal);

    /* The thread had ended, and its id had passed to another process. */
    if (tid_of(&walk, BPF_CORE_READ(target, group_leader)) != walk.query.pid)
        return (union thread_report){.is_partly_armed = true}.word;
    walk.threads_head = &process->thread_head;
    walk.thread_node = walk.query.is_for_one_thread ? &target->thread_node : walk.threads_head;
    bpf_loop(LIST_WALK_MAX, examine_next_thread, &walk, 0);
    return (union thread_report){.unarmed_tid = walk.unarmed_tid,
                                 .most_slots = walk.most_slots,
                                 .is_partly_armed = walk.is_partly_armed,
                                 .is_cloning = walk.is_cloning,
                                 .is_unreliable = walk.is_unreliable}
        .word;
}
