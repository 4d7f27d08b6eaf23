/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What every engine does with a trap: it keeps the old value, detects races, applies the filters,
 * and counts. The BPF program compiles this file too, and shares the state with the worker through
 * a mapping. */
#pragma once

#include "proto/evaluate.h"

/* How long after a hit another thread's trap may still show that the two raced. */
#define RACE_WINDOW_NS UINT64_C(50000000)

enum { OVERLAP_NS = 20000 }; /* two traps this close together may have been under way at once */

enum { RECENT_PCS = 16 };

enum probe_flag {
    PROBE_LIVE = 1 << 0, /* until it is set, traps only keep `old` up to date */
    PROBE_STOPS = 1 << 1,
    PROBE_CHANGES = 1 << 2,
    PROBE_SHARED = 1 << 3, /* other mappings of the bytes can change them unseen */
    PROBE_READS = 1 << 4,
    PROBE_SPLIT = 1 << 5,        /* it takes several slots, so one access can trap several times */
    PROBE_REMAPPED = 1 << 6,     /* the worker has yet to check whether a new mapping is shared */
    PROBE_MISSES_CALLS = 1 << 7, /* any system call may write the bytes without being found out */
    /* The kernel may write the bytes at a moment that nothing tells us of: when a thread ends whose
     * id word they hold, or for an io_uring request on /proc/PID/mem. */
    PROBE_WRITTEN_UNSEEN = 1 << 8,
};

/* A thread that accessed the bytes. Threads with the same `lane` cannot be in a trap at the same
 * time: the lane is the CPU under BPF, and the thread's own id under ptrace. */
struct accessor {
    uint64_t time;
    int32_t tid, lane;
};

struct probe_state {
    uint64_t address, size; /* `size` is 0 for code */
    uint64_t stack_limit;
    uint64_t stack_gap; /* a thread's frames lie at least this far below its thread pointer */
    uint32_t watch, flags;
    union value mask; /* the bits that PROBE_CHANGES looks at */

    union value old;
    uint64_t pending_flags; /* hit flags for the next hit: `old` is unknown, or may be stale */
    struct drop_counts drops;
    struct accessor last_change, last_unchanged; /* the latest trap of each kind */
    uint64_t races;
    uint64_t traps; /* goes up with each trap, though racing traps may add only one */
    /* The trap that brings `traps` to this count may have been on its way when `old` was read. */
    uint64_t overtaken_trap;
    /* On the bpf engine: at `calls_seen_at`, a thread was inside a system call that can write the
     * bytes without a trap, and may have been at any hit after `open_call_since`. That is
     * UINT64_MAX if there was no such call. */
    uint64_t calls_seen_at, open_call_since;

    /* For the inline engine. While stores are patched, `progress` is the address of a struct
     * inline_progress in the target, and `old` is the value after `position` of them. */
    uint64_t progress, position;
    /* A trap came while the store after `position` was being made, so either may be the later. */
    uint32_t has_overlapped;
    uint32_t may_lag; /* the latest trap may have shown an earlier change, and not its own */
    uint64_t recent_pcs[RECENT_PCS]; /* of the latest traps, by `traps`; 0 for the kernel's */
};

// NOLINTBEGIN(readability-non-const-parameter): it does not know that the builtins write
ALWAYS_INLINE uint64_t take_count(uint64_t *count)
{
    return *count ? __atomic_exchange_n(count, 0, __ATOMIC_SEQ_CST) : 0;
}

ALWAYS_INLINE void add_count(uint64_t *count, uint64_t more)
{
    if (more)
        __atomic_fetch_add(count, more, __ATOMIC_SEQ_CST);
}
// NOLINTEND(readability-non-const-parameter)

ALWAYS_INLINE void drop_counts_take(struct probe_state *probe, struct drop_counts *drops)
{
    drops->filtered = take_count(&probe->drops.filtered);
    drops->merged = take_count(&probe->drops.merged);
    drops->lost = take_count(&probe->drops.lost);
    drops->neighbours = 0;
}

ALWAYS_INLINE void drop_counts_put_back(struct probe_state *probe, const struct drop_counts *drops)
{
    add_count(&probe->drops.filtered, drops->filtered);
    add_count(&probe->drops.merged, drops->merged);
    add_count(&probe->drops.lost, drops->lost);
}

ALWAYS_INLINE void value_copy(union value *to, const union value *from)
{
    for (int i = 0; i < VALUE_WORDS; i++)
        to->words[i] = from->words[i];
}

ALWAYS_INLINE bool values_differ(const union value *first, const union value *second)
{
    uint64_t difference = 0;

    for (int i = 0; i < VALUE_WORDS; i++)
        difference |= first->words[i] ^ second->words[i];
    return difference;
}

ALWAYS_INLINE bool hit_changed(const struct probe_state *probe, const struct hit_event *hit)
{
    uint64_t difference = hit->flags & (HIT_NO_OLD | HIT_NO_NEW);

    for (int i = 0; i < VALUE_WORDS; i++)
        difference |= (hit->old.words[i] ^ hit->new.words[i]) & probe->mask.words[i];
    return difference;
}

ALWAYS_INLINE bool may_have_raced(const struct accessor *other, const struct accessor *self,
                                  uint64_t window)
{
    return other->tid && other->tid != self->tid && other->lane != self->lane &&
           (int64_t)(self->time - other->time) < (int64_t)window;
}

/* Sets `hit->old`, given `hit->new`, and remembers the new value for the next hit.
 *
 * The bytes are read a moment after the access, so they may already hold another thread's value.
 * That thread's own trap then either shows no change, or overlaps this one (`contended`). Both
 * count as a race. When the worker sees that count rise, it marks the hits of the last
 * RACE_WINDOW_NS as uncertain. `earliest` is the earliest time at which the trap may have come, if
 * it is handled late. */
ALWAYS_INLINE void filter_value(struct probe_state *probe, struct hit_event *hit, int32_t lane,
                                bool contended, uint64_t earliest)
{
    const struct accessor self = {.time = hit->event.time, .tid = hit->tid, .lane = lane};
    const struct accessor early = {.time = earliest, .tid = hit->tid, .lane = lane};

    value_copy(&hit->old, &probe->old);
    value_copy(&probe->old, &hit->new);
    hit->position = probe->position;
    /* Whoever sees the new count has to see the new value too. */
    __asm__ volatile("" : : : "memory");
    probe->traps++;
    hit->flags |= take_count(&probe->pending_flags);
    if (hit->flags & HIT_NO_NEW)
        probe->pending_flags = HIT_NO_OLD;

    const bool changed = hit_changed(probe, hit);
    const bool raced = changed ? contended
                               : probe->traps == probe->overtaken_trap ||
                                     may_have_raced(&probe->last_change, &early, RACE_WINDOW_NS);
    if (changed)
        probe->last_change = self;
    add_count(&probe->races, raced);
    if (raced || (probe->flags & (PROBE_SHARED | PROBE_WRITTEN_UNSEEN)))
        hit->flags |= HIT_UNCERTAIN;
    hit->flags |= probe->flags & PROBE_REMAPPED ? HIT_REMAPPED : 0;
    hit->races = probe->races;
    /* One thread may have undone the other's write before either trap. More often both have stored
     * the same value, so this is counted too late to let the hit through --changes. */
    if (!changed && !(probe->flags & PROBE_READS)) {
        add_count(&probe->races, may_have_raced(&probe->last_unchanged, &early, OVERLAP_NS));
        probe->last_unchanged = self;
    }
}

/* Whether --changes lets the hit through. It always lets an uncertain one through. */
ALWAYS_INLINE bool filter_change(const struct probe_state *probe, const struct hit_event *hit)
{
    return !(probe->flags & PROBE_CHANGES) || (hit->flags & HIT_UNCERTAIN) ||
           hit_changed(probe, hit);
}

ALWAYS_INLINE bool filter_condition(struct hit_event *hit, enum condition_result result)
{
    if (result == CONDITION_FAILED)
        hit->flags |= HIT_CONDITION_FAILED;
    return result != CONDITION_FALSE;
}
