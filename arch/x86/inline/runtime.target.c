/* The code that the inline engine copies into a target, where its trampolines call it. It is built
 * by itself (see inline.mk), and may use no data, no library and no vector register.
 *
 * One lock orders all patched stores. The worker can take a stopped thread out of here at any
 * instruction: before the commit nothing has happened that it cannot undo, and after the commit
 * only publish() is left. See daemon/engine/inline/evacuate.c. */
#include "arch/x86/inline/runtime_condition.h"
#include "arch/x86/inline/runtime_pages.h"
#include "arch/x86/inline/runtime_record.h"

/* In the order of enum inline_entry. */
__asm__("region_start: jmp on_store; .balign 8; jmp on_call; .balign 8; jmp operate; .balign 8;"
        "jmp serve; .balign 8; jmp await_swap; .balign 8; pop %rax; jmp await_swap");

ALWAYS_INLINE bool words_differ(const uint64_t *a, const uint64_t *b, const uint64_t *mask,
                                uint64_t count)
{
    uint64_t difference = 0;

#pragma clang loop unroll(disable)
    for (uint64_t i = 0; i < count; i++)
        difference |= (a[i] ^ b[i]) & mask[i];
    return difference;
}

/* No gap is on show while its values change, or a reader could take them for the previous one's. */
RARE void publish_gap(struct inline_progress *progress, const uint64_t *now, uint64_t words)
{
    STORE(progress->counts.gap_at, -1);
    copy_words(progress->gap_old, progress->last, words);
    copy_words(progress->gap_new, now, words);
    STORE(progress->counts.gap_at, progress->counts.version / 2);
    copy_words(progress->last, now, words);
}

/* The lanes hold what the dropped records would have sent, so all start afresh. */
RARE void drop_records(struct inline_region *region)
{
    struct inline_shared *shared = &region->file.shared;

    if (shared->next_head == shared->head)
        return;
    for (int i = 0; i < INLINE_LANES; i++)
        STORE(region->own.windows[i].high, 0);
    shared->next_head = shared->head;
}

ALWAYS_INLINE void mirror(struct inline_private *own, const uint64_t *alias, uint64_t first,
                          uint64_t count)
{
#pragma clang loop unroll(disable)
    for (uint64_t i = first; i < first + count; i++)
        own->before[i] = own->after[i] = LOAD(alias[i]);
}

/* `touched` has a bit for each watch that the store overlaps. `is_simple` is a constant: it says
 * that there is one, and that it and the store lie within the same word. */
#define TOUCHED_FOREACH(index)                                                                     \
    for (uint64_t rest = touched, index; rest && ((index) = __builtin_ctzll(rest), true);          \
         rest = is_simple ? 0 : rest & (rest - 1))
#define WORDS_OF(watch) (is_simple ? 1 : (watch)->words)

/* Runs the instruction on a copy of the bytes, and applies the filters to the result. */
ALWAYS_INLINE enum outcome prepare(struct inline_frame *frame, struct inline_region *region,
                                   const struct inline_site *site, const uint64_t *alias,
                                   uint64_t touched, bool is_simple)
{
    struct inline_private *own = &region->own;
    const uint64_t offset = frame->address % INLINE_PAGE;

    mirror(own, alias, offset / 8, is_simple ? 1 : (offset + site->size - 1) / 8 - offset / 8 + 1);
    if (!is_simple)
        TOUCHED_FOREACH(i)
    mirror(own, alias, region->config.watches[i].first, region->config.watches[i].words);
    ((void (*)(void *, struct inline_frame *))site->execute)((uint8_t *)own->after + offset, frame);
    TOUCHED_FOREACH(i)
    {
        const struct inline_watch *watch = &region->config.watches[i];
        struct inline_progress *progress = &region->file.shared.progress[i];
        const uint64_t *before = &own->before[watch->first];

        if (words_differ(before, progress->last, watch->bytes, WORDS_OF(watch)))
            publish_gap(progress, before, watch->words);
        frame->has_failed = false;
        if ((watch->wants_changes && !words_differ(before, &own->after[watch->first],
                                                   watch->change_mask, WORDS_OF(watch))) ||
            (watch->condition && !((bool (*)(struct inline_frame *))watch->condition)(frame) &&
             !frame->has_failed))
            continue;

        const enum outcome outcome = watch->stops ? MUST_TRAP : record_hit(frame, region, i);
        if (outcome != STORED)
            return outcome;
    }
    return STORED;
}

ALWAYS_INLINE void publish(const struct inline_frame *frame, struct inline_region *region,
                           uint64_t touched, bool is_simple)
{
    struct inline_shared *shared = &region->file.shared;

    /* Whoever sees the new version has to find the record. */
    if (frame->is_stored)
        STORE(shared->head, shared->next_head);
    TOUCHED_FOREACH(i)
    {
        const struct inline_watch *watch = &region->config.watches[i];
        struct inline_progress *progress = &shared->progress[i];

        if (frame->is_stored)
            copy_words(progress->last, &region->own.after[watch->first], WORDS_OF(watch));
        STORE(progress->counts.version, progress->counts.version + (frame->is_stored ? 1 : -1));
    }
}

ALWAYS_INLINE enum outcome try_store(struct inline_frame *frame, struct inline_region *region,
                                     const struct inline_site *site, uint64_t touched,
                                     bool is_simple)
{
    struct inline_private *own = &region->own;
    uint64_t *alias = region->file.aliases[region->config.watches[__builtin_ctzll(touched)].page];
    const uint64_t offset = frame->address % INLINE_PAGE;
    const enum outcome outcome =
        LOAD(own->is_shared) ? prepare(frame, region, site, alias, touched, is_simple) : MUST_TRAP;

    if (outcome != STORED)
        return outcome;
    TOUCHED_FOREACH(i)
    {
        uint64_t *version = &region->file.shared.progress[i].counts.version;

        STORE(*version, *version + 1);
    }
    ((void (*)(void *, struct inline_frame *, const void *, const void *))site->commit)(
        (uint8_t *)alias + offset, frame, (uint8_t *)own->before + offset,
        (uint8_t *)own->after + offset);
    publish(frame, region, touched, is_simple);
    return frame->is_stored ? STORED : MUST_REPEAT;
}

ALWAYS_INLINE enum outcome try_locked(struct inline_frame *frame, struct inline_region *region,
                                      const struct inline_site *site, uint64_t touched,
                                      bool is_simple)
{
    if (!try_lock(&region->own, frame))
        return MUST_WAIT;

    const enum outcome outcome = try_store(frame, region, site, touched, is_simple);
    if (outcome != STORED)
        drop_records(region);
    STORE(region->own.lock, 0);
    return outcome;
}

__attribute__((noinline)) static void store_patiently(struct inline_frame *frame,
                                                      struct inline_region *region,
                                                      const struct inline_site *site,
                                                      uint64_t touched)
{
    for (unsigned round = 0; worker_is_alive(region); round++) {
        const enum outcome outcome = try_locked(frame, region, site, touched, false);

        if (outcome == STORED && LOAD(region->own.is_stuck))
            STORE(region->own.is_stuck, false);
        if (outcome == STORED || outcome == MUST_TRAP || LOAD(region->own.is_stuck))
            return;
        if (round == STORE_ROUNDS)
            STORE(region->own.is_stuck, true);
        if (outcome == MUST_WAIT)
            wait_a_round(round);
    }
    retire(region, frame, 0);
}

/* Makes a store near a watch, and sets `is_stored`. Otherwise the trampoline runs the instruction
 * itself, and the slot traps it. */
ENTRY void on_store(struct inline_frame *frame, struct inline_region *region,
                    const struct inline_site *site)
{
    enum { LINE = 64 };
    const struct inline_config *config = &region->config;
    const uint64_t address = frame->address, size = site->size;
    uint64_t touched = 0;

#pragma clang loop unroll(disable)
    for (uint64_t i = 0; i < config->watch_count; i++)
        touched |= (uint64_t)(address + size - 1 - config->watches[i].address <
                              config->watches[i].size + size - 1)
                   << i;
    frame->site = (uintptr_t)site;
    frame->region = (uintptr_t)region;
    if (!worker_is_alive(region)) {
        retire(region, frame, 0);
        return;
    }
    /* The commit of a short store is locked, and a lock across two cache lines may be fatal. */
    if (!touched ||
        (size <= 8 ? address % LINE + size > LINE : address % INLINE_PAGE + size > INLINE_PAGE))
        return;
    if (!(touched & (touched - 1)) && config->watches[__builtin_ctzll(touched)].words == 1 &&
        address % 8 + size <= 8 && !LOAD(region->own.is_stuck)) {
        const enum outcome outcome = try_locked(frame, region, site, touched, true);

        if (outcome == STORED || outcome == MUST_TRAP)
            return;
    }
    store_patiently(frame, region, site, touched);
}
