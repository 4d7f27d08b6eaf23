/* Declares the decoding functions that the x86-64 and i386 ports share. */
#pragma once

#include "arch/arch.h"

/* A branch's `condition` is the last byte of its opcode, combined with these bits. */
enum {
    X86_CONDITION_OPCODE = 0xff,
    X86_CONDITION_COUNT_BYTES_SHIFT = 8, /* how much of rcx a loop or jrcxz uses */
};

extern const struct data_flow x86_data_flow;

size_t x86_64_length(const uint8_t *code, size_t size);
size_t i386_length(const uint8_t *code, size_t size);
bool x86_decode(struct decoder *decoder, const uint8_t *code, size_t size, uint64_t address,
                struct insn *insn);
void x86_format(struct decoder *decoder, const uint8_t *code, const struct insn *insn,
                char text[INSN_TEXT_MAX]);
bool x86_allows_uprobe(const struct arch *arch, const uint8_t *code, size_t size);
bool x86_emulate(const struct arch *arch, const uint8_t *code, const struct insn *insn,
                 const struct machine_state *state, struct emulation *result);
bool x86_find_elements(const struct arch *arch, const uint8_t *code, const struct insn *insn,
                       const struct machine_state *state, struct elements *result);
bool x86_64_next_pc(const struct insn *insn, const struct registers *registers,
                    const struct memory *memory, uint64_t *next);
bool i386_next_pc(const struct insn *insn, const struct registers *registers,
                  const struct memory *memory, uint64_t *next);
