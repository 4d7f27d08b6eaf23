/* Holds an x86 instruction as the Zydis library decodes it. */
#pragma once

#include <Zydis/Zydis.h>

#include "arch/arch.h"

struct x86_insn {
    const struct arch *arch;
    ZydisDecodedInstruction info;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT]; /* the destination comes first */
};

bool x86_insn_read(const struct arch *arch, const uint8_t *code, size_t size, struct x86_insn *x86);
/* The index of the general register that holds `name`, or REGISTER_NONE. */
int x86_general(const struct x86_insn *x86, ZydisRegister name);
/* The number of the vector register that an operand is, or -1. */
int x86_operand_vector(const struct x86_insn *x86, size_t position);
/* False for a 16-bit address, and for a segment whose base is in no register that we keep. */
bool x86_has_plain_addressing(const struct x86_insn *x86, const ZydisDecodedOperandMem *memory);
/* Whether a mask chooses which bytes of its memory operand it accesses. */
bool x86_is_masked(const struct x86_insn *x86);
