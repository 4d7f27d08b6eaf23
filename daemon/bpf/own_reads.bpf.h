/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The part of the x86 BPF program that keeps its own reads out of the count of lost hits.
 *
 * A slot that traps the kernel's reads also traps this program's, of the bytes or of a stack. The
 * kernel then counts the trap without running the program again, just as it does for a lost hit. So
 * this reads the counts of the thread's slots of that kind before and after each run. */
#pragma once

#include "daemon/bpf/address_space.bpf.h"
#include "daemon/bpf/renewal.bpf.h"

struct reading_search {
    struct scratch *scratch;
    const struct list_head *start, *node;
    const void *program;
};

ALWAYS_INLINE bool may_trap_own_reads(const struct bpf_dispatch_table *dispatch_table)
{
    const uint64_t address_space = address_space_of(bpf_get_current_task_btf());

    return dispatch_table->kernel_read_slots[address_space % BPF_ADDRESS_SPACE_COUNTS];
}

static long note_next_event(uint32_t round __attribute__((unused)), struct reading_search *search)
{
    const struct bpf_dispatch_table *dispatch_table = look_up(&dispatch, 0);
    const struct perf_event *event = CONTAINER(search->node, struct perf_event, event_entry);
    struct scratch *scratch = search->scratch;

    if (dispatch_table && BPF_CORE_READ(event, prog) == search->program) {
        const union event_cookie cookie = {BPF_CORE_READ(event, attr.sig_data)};

        if (!cookie.group && (slot_at(dispatch_table, cookie.slot)->flags & SLOT_KERNEL_READS))
            scratch->reading_events[scratch->reading_count++ % SLOTS_PER_EXCEPTION] =
                (struct event_count){(uint64_t)event, BPF_CORE_READ(event, count.a.a.counter)};
    }
    search->node = follow(search->node, LINK_NEXT);
    return !search->node || search->node == search->start;
}

/* Notes the counts. `address` is that of the event that has run the program. */
VERIFIED_ONCE int begin_own_reads(struct scratch *scratch, uint64_t address)
{
    const struct perf_event *event = (const void *)address;
    struct reading_search search = {scratch, &event->event_entry, &event->event_entry,
                                    BPF_CORE_READ(event, prog)};

    if (scratch)
        bpf_loop(LIST_WALK_MAX, note_next_event, &search, 0);
    return 0;
}

/* Counts the traps since then as foreign, for the last event that is noted. */
VERIFIED_ONCE int end_own_reads(struct scratch *scratch)
{
    struct bpf_dispatch_table *dispatch_table = look_up(&dispatch, 0);

    if (!scratch || !dispatch_table)
        return 0;

    const struct event_count *before =
        &scratch->reading_events[--scratch->reading_count % SLOTS_PER_EXCEPTION];
    const struct perf_event *event = (const void *)before->event;
    const struct slot_event now = {BPF_CORE_READ(event, id),
                                   BPF_CORE_READ(event, count.a.a.counter),
                                   {BPF_CORE_READ(event, attr.sig_data)}};
    if (now.count != before->count) {
        count_foreign_traps(slot_at(dispatch_table, now.cookie.slot), now.cookie.word,
                            now.count - before->count);
        /* Earlier skips are left for the check at the end of the watch. */
        count_skips(dispatch_table, &now);
    }
    return 0;
}

static long end_more_reads(uint32_t round __attribute__((unused)), struct trap *trap)
{
    end_own_reads(trap->scratch);
    return !trap->scratch->reading_count;
}
