/* The part of the runtime that writes a hit's record: what has changed since the last one. */
#pragma once

#include "arch/x86/inline/runtime_base.h"

enum { STACK_MAX = 1 << 30, STACK_STEP_MAX = 8 << 20 };

/* Finds the part of the stack that a record holds. False if the thread is on another stack, such as
 * a coroutine's, whose end is unknown. */
ALWAYS_INLINE bool find_window(const struct inline_region *region, struct inline_thread *thread,
                               uint64_t sp, uint64_t limit, struct inline_window *window)
{
    const uint64_t end =
        (thread->first_sp ? thread->first_sp + 16 : thread->fs_base - region->config.stack_gap) &
        -8;
    const uint64_t known = thread->readable ?: end, page = sp & -INLINE_PAGE;

    window->low = window->high = sp - INLINE_STACK_BELOW;
    if (!limit)
        return true;
    if (end - sp > STACK_MAX || sp % 8)
        return false;
    if (sp < known) {
        /* This fails at the guard page or the gap that lies between a stack and any other. */
        if (known - sp > STACK_STEP_MAX ||
            call3(NR_MADVISE, page, known - page, MADV_POPULATE_READ))
            return false;
        thread->readable = page;
    }
    window->high = end - sp < limit ? end : sp + limit;
    return true;
}

ALWAYS_INLINE uint64_t *put_register(uint64_t *out, struct inline_lane *lane, uint32_t *changed,
                                     int number, uint64_t value, bool is_whole)
{
    if (__builtin_expect(lane->registers[number] == value && !is_whole, true))
        return out;
    *changed |= 1 << number;
    *out = lane->registers[number] = value;
    return out + 1;
}

ALWAYS_INLINE uint64_t *put_registers(uint64_t *out, struct inline_lane *lane,
                                      struct inline_record *record,
                                      const struct inline_frame *frame, uint64_t fs_base,
                                      bool is_whole)
{
    const struct inline_site *site = (const void *)frame->site;
    const bool writes_registers = site->written[0] >= 0;
    uint32_t changed = 0;

#pragma clang loop unroll(full)
    for (int i = 0; i < INLINE_GENERAL; i++)
        out = put_register(out, lane, &changed, i,
                           i == INLINE_RSP ? (uintptr_t)frame + INLINE_FRAME_SIZE
                           : __builtin_expect(writes_registers, false)
                               ? inline_register_after(frame, site, i)
                               : frame->registers[i],
                           is_whole);
    out = put_register(out, lane, &changed, INLINE_PC, site->next_pc, is_whole);
    out = put_register(out, lane, &changed, INLINE_FLAGS, read_flags(frame), is_whole);
    out = put_register(out, lane, &changed, INLINE_FS_BASE, fs_base, is_whole);
    record->registers = changed;
    return out;
}

ALWAYS_INLINE uint64_t *put_word(uint64_t *out, const uint64_t *word, uint64_t *copy)
{
    out[0] = (uintptr_t)word;
    out[1] = *copy = LOAD(*word);
    return out + 2;
}

ALWAYS_INLINE uint64_t *put_all_words(uint64_t *out, struct inline_lane *lane, uint64_t low,
                                      uint64_t high)
{
#pragma clang loop unroll(disable)
    for (; low < high; low += 8)
        out = put_word(out, (const uint64_t *)low, &lane->words[low / 8 % INLINE_LANE_WORDS]);
    return out;
}

/* This is most of the time of a hit, so it compares several words at once. */
ALWAYS_INLINE uint64_t *put_changed_words(uint64_t *out, struct inline_lane *lane, uint64_t low,
                                          uint64_t high)
{
    enum { BLOCK = 8, LANE_SIZE = 8 * INLINE_LANE_WORDS };

    for (uint64_t stop; low < high; low = stop) {
        const uint64_t *word = (const uint64_t *)low;
        uint64_t *copy = &lane->words[low / 8 % INLINE_LANE_WORDS];

        stop = (low | (LANE_SIZE - 1)) < high ? (low | (LANE_SIZE - 1)) + 1 : high;
        for (const uint64_t *end = (const uint64_t *)stop; word < end;) {
            uint64_t count = end - word, difference = 0;

            if (count >= BLOCK) {
#pragma clang loop unroll(full)
                for (int i = 0; i < BLOCK; i++)
                    difference |= word[i] ^ copy[i];
                if (__builtin_expect(!difference, true)) {
                    word += BLOCK, copy += BLOCK;
                    continue;
                }
                count = BLOCK;
            }
#pragma clang loop unroll(disable)
            for (; count--; word++, copy++)
                if (*word != *copy)
                    out = put_word(out, word, copy);
        }
    }
    return out;
}

ALWAYS_INLINE uint64_t *put_stack(uint64_t *out, struct inline_lane *lane,
                                  struct inline_window before, struct inline_window now)
{
    const uint64_t low = before.low > now.low ? before.low : now.low;
    const uint64_t high = before.high < now.high ? before.high : now.high;

    if (low >= high)
        return put_all_words(out, lane, now.low, now.high);
    out = put_all_words(out, lane, now.low, low);
    out = put_changed_words(out, lane, low, high);
    return put_all_words(out, lane, high, now.high);
}

/* Asking for the CPU takes a fifth of a hit's time. A thread cannot have moved to another one if
 * its last record was a moment ago. */
ALWAYS_INLINE void read_clock(struct inline_thread *thread)
{
    enum { MOMENT = 2000 };
    const uint64_t now = __builtin_ia32_rdtsc();
    uint32_t cpu;

    if (now - thread->clock < MOMENT) {
        thread->clock = now;
    } else {
        thread->clock = __builtin_ia32_rdtscp(&cpu);
        thread->cpu = cpu;
    }
}

/* Writes a record after those of the same store. The worker sees it once the store is published. */
__attribute__((noinline)) static enum outcome
record_hit(const struct inline_frame *frame, struct inline_region *region, uint64_t index)
{
    const struct inline_watch *watch = &region->config.watches[index];
    struct inline_private *own = &region->own;
    struct inline_shared *shared = &region->file.shared;
    const uint64_t fs_base = read_fs_base(), head = shared->next_head & -8;
    struct inline_thread *thread = find_thread(own, fs_base);
    struct inline_window window;

    if (!thread || !find_window(region, thread, (uintptr_t)frame + INLINE_FRAME_SIZE,
                                watch->stack_limit, &window))
        return MUST_TRAP;
    if (head - LOAD(region->file.control.tail) > INLINE_RING_SIZE - INLINE_RECORD_MAX)
        return MUST_WAIT;

    struct inline_record *record = (void *)&shared->ring[head % INLINE_RING_SIZE];
    const uint8_t number = (uint32_t)thread->tid % INLINE_LANES;
    struct inline_lane *lane = &region->lanes[number];
    uint64_t *out = (uint64_t *)(record + 1);

    read_clock(thread);
    record->clock = thread->clock;
    record->watch = index;
    record->lane = number;
    record->has_failed = frame->has_failed;
    record->offset = frame->address;
    record->tid = thread->tid;
    record->cpu = thread->cpu;
    record->stack_size = window.high - window.low;
    record->position = shared->progress[index].counts.version / 2 + 1;
    record->gap_at = shared->progress[index].counts.gap_at;
    copy_words(out, &own->before[watch->first], watch->words);
    copy_words(out + watch->words, &own->after[watch->first], watch->words);
    out += 2 * watch->words;
    out = own->windows[number].high ? put_registers(out, lane, record, frame, fs_base, false)
                                    : put_registers(out, lane, record, frame, fs_base, true);
    out = put_stack(out, lane, own->windows[number], window);
    own->windows[number].low = window.low;
    own->windows[number].high = window.high;
    record->size = (uintptr_t)out - (uintptr_t)record;
    shared->next_head = head + ((uintptr_t)out - (uintptr_t)record);
    return STORED;
}
