/* Instruction text that names addresses as objdump does: "call 0x401136 <tick>", and
 * "mov 0x2edb(%rip),%eax # 0x404028 <counter>". */
#pragma once

#include "debuginfo/address_space/address_space.h"

/* As decoder_read, but the text has the name. One that does not fit is cut short with "...". */
bool instruction_read(struct address_space *space, struct decoder *decoder,
                      const struct memory *code, uint64_t pc, struct insn *insn,
                      char text[INSN_TEXT_MAX]);
