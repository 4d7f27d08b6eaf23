/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What is special about x86's data traps. BPF compiles this too. */
#pragma once

#include "arch/x86/x86.h"

enum {
    /* In a signal frame's ucontext, from uc_stack to the saved stack pointer. */
    X86_SIGNAL_SP_OFFSET = 24 + 15 * 8,
};

/* Whether the elements on both sides of `next` are watched. A page boundary between them could
 * end the instruction with a fault, and the expected trap would never come. */
static inline bool x86_cursor_inside(uint64_t next, int64_t step, uint64_t width, uint64_t address,
                                     uint64_t size)
{
    const uint64_t last = next - step;

    return next - (address - width + 1) < size + width - 1 &&
           last - (address - width + 1) < size + width - 1 && !((next ^ last) >> 12);
}

/* A `rep` string instruction traps once for each element. True if `code`, the four bytes at the pc,
 * is one that is half way through the watched bytes, so that another trap will follow. */
static inline bool x86_string_goes_on(uint32_t code, const uint64_t *registers, bool reads_too,
                                      uint64_t address, uint64_t size)
{
    uint64_t width = 4;

    if ((code & 0xff) == 0x66)
        width = 2, code >>= 8;
    if ((code & 0xfe) != 0xf2 || !registers[X86_RCX])
        return false;
    code >>= 8;
    if ((code & 0xff) == 0x66)
        width = 2, code >>= 8;
    if ((code & 0xf8) == 0x48)
        width = 8, code >>= 8;
    if (!(code & 1))
        width = 1;

    const uint32_t opcode = code & 0xfe;
    const bool moves = opcode == 0xa4, compares = opcode == 0xa6, stores = opcode == 0xaa,
               loads = opcode == 0xac, scans = opcode == 0xae;
    const int64_t step = registers[X86_EFLAGS] & X86_DIRECTION_FLAG ? -width : width;
    if ((moves || stores || (reads_too && (compares || scans))) &&
        x86_cursor_inside(registers[X86_RDI], step, width, address, size))
        return true;
    return reads_too && (moves || compares || loads) &&
           x86_cursor_inside(registers[X86_RSI], step, width, address, size);
}
