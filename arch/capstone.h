/* Gets the assembly text of an instruction from the Capstone library. */
#pragma once

#include "arch/arch.h"

struct capstone;

/* Returns NULL if the build has no Capstone, or Capstone does not know the architecture. The caller
 * frees the result with capstone_free. */
struct capstone *capstone_new(const struct arch *arch);
void capstone_free(struct capstone *capstone);

/* Returns the decoder's own instance, which is opened on first use. May be NULL. */
struct capstone *decoder_capstone(struct decoder *decoder);

/* Writes the mnemonic, a space and the operands. Returns false if `capstone` is NULL, or does not
 * decode the bytes as one instruction of that length. */
bool capstone_text(struct capstone *capstone, const uint8_t *code, const struct insn *insn,
                   char text[INSN_TEXT_MAX]);
