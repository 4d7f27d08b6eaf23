/* Evaluates the DWARF expressions in call frame information. */
#pragma once

#include "debuginfo/unwind/row.h"

/* `cfa`, unless it is NULL, is pushed on the stack first. False if the expression is malformed, or
 * needs a register or memory that is not known. */
bool cfi_evaluate(const struct arch *arch, struct span code, const struct registers *registers,
                  const struct memory *memory, const uint64_t *cfa, uint64_t *result);
