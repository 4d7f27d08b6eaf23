/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Decides which code and stack bytes go into a hit or the record of a crash. The BPF program, the
 * RISC-V kernel module and the worker all compile this. */
#pragma once

#include "proto/evaluate.h"

/* How many of the CODE_BEFORE bytes before `pc` lie in the previous page, which may be unmapped. */
ALWAYS_INLINE uint64_t code_in_earlier_page(uint64_t pc)
{
    const uint64_t in_page = (pc - 1) % 4096 + 1;

    return in_page < CODE_BEFORE ? CODE_BEFORE - in_page : 0;
}

enum {
    RED_ZONE = 64, /* an epilogue's saved registers lie just below the stack pointer */
    SIGNAL_FRAME_MAX = 16 << 10,
    USUAL_STACK_MAX = 8 << 20,
    FOREIGN_STACK_COPY = 16 << 10,
    /* With the ring nearly full, a short stack is better than a lost hit. */
    SHORT_STACK = 1024,
};

/* Returns where the used part of a stack ends. The main thread's ends at its initial stack pointer,
 * and another thread's at its control block, which libc puts on top. Any other stack may be a
 * coroutine's in the heap, so only a little of it is copied. */
ALWAYS_INLINE uint64_t stack_end(uint64_t sp, uint64_t limit, uint64_t first_sp,
                                 uint64_t thread_pointer)
{
    uint64_t used = first_sp + 16 - sp;

    if (thread_pointer - sp < used)
        used = thread_pointer - sp;
    if (used > USUAL_STACK_MAX + SIGNAL_FRAME_MAX)
        used = FOREIGN_STACK_COPY;
    return sp + (used < limit ? used : limit);
}

/* Whether the three words at `at` are the stack_t in a signal frame, which describes the alternate
 * stack that `sp` is on. */
ALWAYS_INLINE bool is_alternate_stack_record(const uint64_t words[3], uint64_t at, uint64_t sp)
{
    const uint64_t base = words[0], size = words[2];

    return sp - base < size && base + size - at < SIGNAL_FRAME_MAX;
}

enum {
    /* SIGILL, SIGTRAP, SIGABRT, SIGBUS, SIGFPE, SIGSEGV and SIGSYS, as in base/crash.h. */
    CRASH_SIGNALS = 1U << 4 | 1U << 5 | 1U << 6 | 1U << 7 | 1U << 8 | 1U << 11 | 1U << 31,
    SIGNAL_ABORT = 6,
    /* The details follow the stack in the scratch space. */
    CRASH_STACK_MAX = HIT_STACK_MAX - 2 * ABORT_MESSAGE_MAX,
    /* The search for glibc's message runs with interrupts off, so both of these bound it. */
    MESSAGE_SEARCH_PAGES = 1024,
    MESSAGE_CANDIDATES_MAX = 2048,
    MESSAGE_MAPPING_MAX = 64 << 10,
    LOWEST_MAPPING = 64 << 10,
};

/* The start of the mapping in which glibc keeps its message for an abort. */
struct message_head {
    uint32_t size;
    uint8_t first_letter;
};

ALWAYS_INLINE bool may_point_to_message(uint64_t word)
{
    return !(word % 4096) && word >= LOWEST_MAPPING && !(word >> 52);
}

ALWAYS_INLINE bool is_message_head(const struct message_head *head)
{
    return !(head->size % 4096) && head->size - 1 < MESSAGE_MAPPING_MAX && head->first_letter > ' ';
}
