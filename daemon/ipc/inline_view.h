/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Finds the old and new values of a probe whose hot stores the inline engine makes without a trap.
 * The BPF program and the worker both compile this. */
#pragma once

#include "arch/inline_progress.h"
#include "daemon/ipc/hit_filter.h"

/* The latest change that is not a patched store's. If there is none, the values are equal. */
struct inline_view {
    union value old, new;
    uint64_t position;  /* how many patched stores came before it */
    uint32_t overlaps;  /* another thread was making a patched store meanwhile */
    uint32_t has_moved; /* and has got on with it, so even the new value is unknown */
    uint32_t is_unsure; /* it overlaps, or relies on a store that an earlier trap has overlapped */
    uint32_t may_lag;   /* it shows a gap that such a trap may have shown already */
};

/* How often a trap's handler looks while the view `has_moved`. A thread that was in the middle of a
 * store has finished it by the second look, and has published the gap by the third. */
enum { INLINE_LOOKS = 3 };

#define PROGRESS_VALUE(state, member)                                                              \
    ((state)->progress + offsetof(struct inline_progress, member) + (state)->address % 8)

/* Fills in `view`, and changes nothing else. False if the bytes cannot be read.
 *
 * Where threads race, a patched store may have overwritten the change long before its trap is
 * handled. That store has then published the change as a gap. Without `uses_gap`, the change is
 * known to be the latest. */
ALWAYS_INLINE bool inline_look(const struct probe_state *state, bool uses_gap,
                               condition_loader *read, const void *context,
                               struct inline_view *view)
{
    const uint32_t size = bounded(state->size, VALUE_MAX);
    const uint64_t known = state->position;
    struct inline_counts before = {0}, after = {0};

    *view = (struct inline_view){0};
    read(context, state->progress, &before, sizeof before);
    if (!read(context, state->address, &view->new, size))
        return false;
    read(context, state->progress, &after, sizeof after);
    if (uses_gap && after.gap_at >= (int64_t)known) {
        const uint64_t distance = after.gap_at - known;

        read(context, PROGRESS_VALUE(state, gap_new), &view->old, size);
        /* A trap that came during a patched store may have been put before that store. */
        if (distance > 1 ||
            (values_differ(&view->old, &state->old) && after.version / 2 != known)) {
            value_copy(&view->new, &view->old);
            value_copy(&view->old, &state->old);
            if (distance)
                read(context, PROGRESS_VALUE(state, gap_old), &view->old, size);
            view->position = after.gap_at;
            read(context, state->progress, &after, sizeof after);
            view->has_moved = view->overlaps = after.gap_at != (int64_t)view->position;
            view->may_lag = state->may_lag | (state->has_overlapped && distance <= 1);
            view->is_unsure = view->overlaps | view->may_lag;
            return true;
        }
    }
    value_copy(&view->old, &state->old);
    if (after.version / 2 != known)
        read(context, PROGRESS_VALUE(state, last), &view->old, size);
    read(context, state->progress, &after, sizeof after);
    view->position = before.version / 2;
    view->has_moved = before.version != after.version;
    view->overlaps = view->has_moved | (after.version & 1);
    view->is_unsure = view->overlaps | (state->has_overlapped && view->position == known + 1);
    if (view->has_moved)
        value_copy(&view->new, &view->old);
    return true;
}

ALWAYS_INLINE bool inline_view_shows_change(const struct inline_view *view)
{
    return !view->is_unsure && values_differ(&view->old, &view->new);
}

/* Brings the probe's old value up to the view. Returns the hit flags for a trap that it describes.
 * A trap that has changed nothing has left no gap, so its place among another thread's patched
 * stores is unknown. */
ALWAYS_INLINE uint32_t inline_catch_up(struct probe_state *state, const struct inline_view *view,
                                       bool may_race)
{
    const bool is_unplaced =
        may_race && view->position != state->position && !values_differ(&view->old, &view->new);
    /* This is worked out first, which saves stack: Linux 6.1 allows the BPF program no more. */
    const uint32_t flags = (view->is_unsure | state->may_lag | is_unplaced) ? HIT_UNCERTAIN : 0;

    __asm__ volatile("" : : "r"(flags) : "memory");
    value_copy(&state->old, &view->old);
    state->may_lag = view->may_lag;
    state->has_overlapped =
        view->overlaps | (state->has_overlapped && view->position == state->position);
    state->position = view->position;
    return flags;
}
