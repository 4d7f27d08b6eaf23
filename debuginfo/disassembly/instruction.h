/* Disassembles an instruction and names its address operand as objdump does: "call 0x401136
 * <tick>", or "mov 0x2edb(%rip),%eax # 0x404028 <counter>". */
#pragma once

#include "debuginfo/address_space/address_space.h"

/* Like decoder_read, but appends the symbol to the text. A symbol that does not fit ends in
 * "...". */
bool instruction_read(struct address_space *space, struct decoder *decoder,
                      const struct memory *code, uint64_t pc, struct insn *insn,
                      char text[INSN_TEXT_MAX]);
