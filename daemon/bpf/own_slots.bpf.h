/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The part of the arm64 BPF program that finds the slots on a thread's address space.
 *
 * Every child inherits them, since perf cannot tell one from vfork or CLONE_VM, which writes its
 * parent's bytes, from a forked one, which writes a copy. */
#pragma once

#include "daemon/bpf/missed_writes.bpf.h"

enum { TASK_EVENTS_MAX = 256, EXITING_THREADS_MAX = 8 };

#define ENTRY_OF(type, member, node)                                                               \
    ((const type *)((const char *)(node) - bpf_core_field_offset(type, member)))

/* Whether the thread has inherited the event with a copy of the address space. A parent event keeps
 * the task that it was opened on, but that thread may have exited, and so lost its `mm`. */
VERIFIED_ONCE int is_in_forked_child(uint64_t event_address)
{
    const struct perf_event *event = (const void *)event_address;
    const struct task_struct *task = bpf_get_current_task_btf();
    const struct task_struct *first = BPF_CORE_READ(event, parent, hw.target);
    const struct signal_struct *process = first ? BPF_CORE_READ(first, signal) : NULL;

    if (!process || process == BPF_CORE_READ(task, signal))
        return false;

    const struct list_head *head = &process->thread_head, *node = head;
    const struct mm_struct *space = BPF_CORE_READ(first, mm);
    for (int i = 0; !space && i < EXITING_THREADS_MAX; i++) {
        node = BPF_CORE_READ(node, next);
        if (node == head)
            break;

        const struct task_struct *thread = ENTRY_OF(struct task_struct, thread_node, node);
        space = BPF_CORE_READ(thread, mm);
    }
    return space != BPF_CORE_READ(task, mm);
}

struct event_search {
    const struct list_head *node, *head;
    uint64_t slot;
};

/* Only a privileged process can attach a program to an event, so nobody can forge its cookie. The
 * group tells our events from another daemon's. */
static long examine_event(uint32_t round __attribute__((unused)), struct event_search *search)
{
    const struct list_head *last = search->node;

    search->node = BPF_CORE_READ(last, next);
    if (search->node == search->head)
        return 1;

    const struct perf_event *event = ENTRY_OF(struct perf_event, event_entry, search->node);
    const union event_cookie cookie = {BPF_CORE_READ(event, attr.sig_data)};
    if (BPF_CORE_READ(event, prog) && cookie.group && is_in_group(cookie.slot, cookie.group) &&
        !is_in_forked_child((uint64_t)event))
        search->slot = cookie.slot;
    return search->slot != 0;
}

/* Returns the index of any slot that watches this thread's memory, or 0. */
VERIFIED_ONCE uint32_t find_own_slot(void)
{
    const struct task_struct *task = bpf_get_current_task_btf();
    const struct perf_event_context *events = BPF_CORE_READ(task, perf_event_ctxp);
    struct event_search search = {&events->event_list, &events->event_list, 0};

    if (events)
        bpf_loop(TASK_EVENTS_MAX, examine_event, &search, 0);
    return search.slot;
}
