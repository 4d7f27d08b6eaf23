/* Where DWARF says that a variable is. What cannot be told fails when it is evaluated. */
#pragma once

#include "debuginfo/expr/operand.h"

/* `variable` is one of `loaded`. A local is located as at the context's pc. */
struct operand dwarf_location_of(struct context *context, const struct loaded_module *loaded,
                                 Dwarf_Die *variable);

/* The word that an attribute's expression computes. It starts with `object`, unless that is NULL.
 */
const struct ir_node *dwarf_location_value(struct context *context,
                                           const struct loaded_module *loaded,
                                           Dwarf_Attribute *attribute,
                                           const struct ir_node *object);

/* The column of DW_OP_reg0 to DW_OP_regx, or -1. */
int dwarf_location_register(const Dwarf_Op *op);
