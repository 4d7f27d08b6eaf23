/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Interprets the registers at an x86 data trap. The BPF program compiles this too. */
#pragma once

#include "arch/x86/x86.h"

enum {
    /* In a signal frame's ucontext, from uc_stack to the saved stack pointer. */
    X86_SIGNAL_SP_OFFSET = 24 + 15 * 8,
    I386_SIGNAL_SP_OFFSET = 12 + 7 * 4,
};

/* Rewrites x86-64's registers as i386's. */
static inline void i386_narrow_registers(struct registers *registers, uint64_t gs_base)
{
    uint64_t *value = registers->value;
    const uint32_t narrow[I386_REGISTER_COUNT] = {
        [I386_EBX] = value[X86_RBX],       [I386_ECX] = value[X86_RCX],
        [I386_EDX] = value[X86_RDX],       [I386_ESI] = value[X86_RSI],
        [I386_EDI] = value[X86_RDI],       [I386_EBP] = value[X86_RBP],
        [I386_EAX] = value[X86_RAX],       [I386_ORIG_EAX] = value[X86_ORIG_RAX],
        [I386_EIP] = value[X86_RIP],       [I386_CS] = value[X86_CS],
        [I386_EFLAGS] = value[X86_EFLAGS], [I386_ESP] = value[X86_RSP],
        [I386_SS] = value[X86_SS],         [I386_GS_BASE] = gs_base};
    const uint64_t data_selectors = REGISTER_BIT(I386_GS + 1) - REGISTER_BIT(I386_DS);

    for (int i = 0; i < I386_REGISTER_COUNT; i++)
        value[i] = narrow[i];
    registers->known = REGISTER_BIT(I386_REGISTER_COUNT) - 1 - data_selectors;
}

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
