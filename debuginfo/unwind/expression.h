/* The DWARF expressions of call frame information. */
#pragma once

#include "debuginfo/unwind/row.h"

/* `cfa`, if not NULL, starts on the stack. */
bool cfi_evaluate(const struct arch *arch, struct span code, const struct registers *registers,
                  const struct memory *memory, const uint64_t *cfa, uint64_t *result);
