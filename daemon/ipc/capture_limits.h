/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Decides which code and stack bytes go into a hit. The BPF program and the worker both compile
 * this. */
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
