/* Finds whether the rest of a function can read what a register holds now. */
#pragma once

#include "arch/decoder.h"

/* True only if every path from `address` overwrites the register, or returns, before it reads it.
 * That proves the value unused if the ABI passes nothing in the register, and lets callees change
 * it. */
bool register_is_dead(struct decoder *decoder, const struct memory *code, uint64_t address,
                      int index);
