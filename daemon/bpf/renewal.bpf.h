/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The part of the x86 BPF program that handles each access once while the broker replaces a slot's
 * perf events, and a thread may have both the old one and the new. See broker/server/renewal.h. */
#pragma once

#include "daemon/bpf/threads.bpf.h"

struct event_search {
    const struct list_head *start, *node;
    const void *program;
    uint64_t cookie, is_found;
};

/* The list is a ring. Its head is in no event, but what lies around it never matches. */
static long find_active_event(uint32_t round __attribute__((unused)), struct event_search *search)
{
    search->node = follow(search->node, LINK_NEXT);
    if (!search->node || search->node == search->start)
        return 1;

    const struct perf_event *event = CONTAINER(search->node, struct perf_event, event_entry);
    search->is_found = BPF_CORE_READ(event, attr.sig_data) == search->cookie &&
                       BPF_CORE_READ(event, prog) == search->program &&
                       (int32_t)BPF_CORE_READ(event, state) > PERF_EVENT_STATE_INACTIVE;
    return search->is_found != 0;
}

/* Whether the thread also has an active event with that cookie, beside the one at `address` that
 * has trapped. perf changes a running thread's events only by an interrupt, so the answer is the
 * same for each event that one access triggers. */
VERIFIED_ONCE int has_active_event(uint64_t address, uint64_t cookie)
{
    const struct perf_event *event = (const void *)address;
    struct event_search search = {.start = &event->event_entry,
                                  .node = &event->event_entry,
                                  .program = BPF_CORE_READ(event, prog),
                                  .cookie = cookie};

    bpf_loop(LIST_WALK_MAX, find_active_event, &search, 0);
    return search.is_found;
}

ALWAYS_INLINE bool is_of_new_event(const struct bpf_slot *slot, uint64_t cookie)
{
    const uint64_t old = *(const volatile uint64_t *)&slot->old_cookie;

    return old && cookie != old;
}

/* Whether the trap is a new event's, and the old event that it replaces reports it too. */
ALWAYS_INLINE bool is_reported_by_old_event(const struct bpf_slot *slot,
                                            const struct bpf_perf_event_data_kern *context,
                                            uint64_t cookie)
{
    return is_of_new_event(slot, cookie) &&
           has_active_event((uint64_t)BPF_CORE_READ(context, event), slot->old_cookie);
}

ALWAYS_INLINE void count_foreign_traps(struct bpf_slot *slot, uint64_t cookie, uint64_t count)
{
    add_count(&slot->foreign_traps, count);
    if (is_of_new_event(slot, cookie))
        add_count(&slot->new_foreign_traps, count);
}
