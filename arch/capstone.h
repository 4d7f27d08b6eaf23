/* Instruction text from Capstone. */
#pragma once

#include "arch/arch.h"

struct capstone;

/* NULL if Capstone is absent or does not know the architecture. */
struct capstone *capstone_new(const struct arch *arch);
void capstone_free(struct capstone *capstone);

/* Opened on first use, and owned by the decoder. */
struct capstone *decoder_capstone(struct decoder *decoder);

/* The mnemonic, a space and the operands. False if `capstone` is NULL, or does not take the bytes
 * for one instruction of that length. */
bool capstone_text(struct capstone *capstone, const uint8_t *code, const struct insn *insn,
                   char text[INSN_TEXT_MAX]);
