/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Classifies the instruction at an arm64 trap. The BPF program compiles this too. */
#pragma once

#include "arch/arm64/arm64.h"
#include "arch/arm64/exclusive.h"

enum {
    /* In a signal frame's ucontext, from uc_stack to the saved stack pointer. */
    ARM64_SIGNAL_SP_OFFSET = 416,
    ARM64_EXCEPTION_LEVEL = 0xf, /* in pstate */
    ARM64_32_BIT_MODE = 0x10,    /* in pstate */
};

/* Whether it is ldtr or sttr, by which the kernel accesses user memory. */
static inline bool arm64_is_unprivileged_access(uint32_t code)
{
    return (code & 0x3f200c00) == 0x38000800;
}

static inline int64_t arm64_unprivileged_offset(uint32_t code)
{
    return (int32_t)(code << 11) >> 23;
}

/* Whether it is the cas instruction of LSE, on one register. */
static inline bool arm64_is_compare_and_swap(uint32_t code)
{
    return (code & 0x3fa07c00) == 0x08a07c00;
}

/* Whether a single step in kernel mode ends just after the instruction, and leaves it intact. One
 * that masks debug exceptions would carry the step on into a user's program. */
static inline bool arm64_kernel_can_step(uint32_t code)
{
    const bool masks_exceptions =
        (code & 0xfffff0ff) == 0xd50340df || (code & 0xffffffe0) == 0xd51b4220;
    const bool changes_level = code >> 24 == 0xd4 || (code & 0xffff0000) == 0xd69f0000;

    return !masks_exceptions && !changes_level && !arm64_is_exclusive(code);
}

/* A bound on how far apart two bytes that the instruction touches can be. */
static inline uint64_t arm64_reach(uint32_t code)
{
    const bool is_single = (code & 0x38000000) == 0x38000000, is_vector = code & 1 << 26;
    const bool is_pair = (code & 0x38000000) == 0x28000000;
    const bool is_64_bytes = (code & 0xfc208c00) == 0xf8208000 && (code & 0x3000);
    const bool is_ordered = (code & 0x3f000000) == 0x08000000; /* ldar, stlr, cas, casp */

    if (is_single && !is_64_bytes)
        return is_vector ? 16 : 1 << (code >> 30);
    if (is_ordered)
        return code & 1 << 23 ? 1 << (code >> 30) : 16;
    return is_pair ? 32 : UINT64_MAX;
}
