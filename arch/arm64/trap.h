/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Classifies the instruction at an arm64 data trap. The BPF program compiles this too. */
#pragma once

#include "arch/arm64/arm64.h"

enum {
    /* In a signal frame's ucontext, from uc_stack to the saved stack pointer. */
    ARM64_SIGNAL_SP_OFFSET = 416,
    ARM64_INSN_SIZE = 4,
    ARM64_EXCEPTION_LEVEL = 0xf, /* in pstate */
};

/* Whether it is ldxr, stxr or one of their pair forms. The compare-and-swap of a pair, which is
 * encoded among them, is not. */
static inline bool arm64_is_exclusive(uint32_t code)
{
    return (code & 0x3f800000) == 0x08000000 && (code & 0x80200000) != 0x00200000;
}

static inline bool arm64_is_exclusive_store(uint32_t code)
{
    return arm64_is_exclusive(code) && !(code & 1 << 22);
}

/* A bound on how far apart two bytes that the instruction touches can be. */
static inline uint64_t arm64_reach(uint32_t code)
{
    const bool is_single = (code & 0x38000000) == 0x38000000, is_vector = code & 1 << 26;
    const bool is_pair = (code & 0x38000000) == 0x28000000;
    const bool is_64_bytes = (code & 0xfc208c00) == 0xf8208000 && (code & 0x3000);

    if (is_single && !is_64_bytes)
        return is_vector ? 16 : 1 << (code >> 30);
    return is_pair ? 32 : UINT64_MAX;
}
