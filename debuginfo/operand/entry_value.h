/* Recovers an argument that the function has since overwritten, from its caller. */
#pragma once

#include "debuginfo/operand/scope.h"

/* Finds the value that the register with DWARF number `column` had when the scope's function was
 * entered. False unless the value is certain. */
bool entry_value(const struct scope *scope, unsigned column, uint64_t *value);
