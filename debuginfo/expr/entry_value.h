/* Recovering an argument that the function has since overwritten, from its caller. */
#pragma once

#include "debuginfo/expr/expr.h"

/* What DWARF's `column` held when the scope's function was entered. False unless that is certain.
 */
bool entry_value(const struct scope *scope, unsigned column, uint64_t *value);
