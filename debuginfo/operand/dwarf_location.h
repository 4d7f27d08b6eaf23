/* Finds where DWARF says that a variable is. These functions never fail: for a location that cannot
 * be known, they return IR that fails when it is evaluated. */
#pragma once

#include "debuginfo/operand/operand.h"

/* The operand for a variable of the module `loaded`. For a local variable, it is the location at
 * the context's pc. */
struct operand dwarf_location_of(struct context *context, const struct loaded_module *loaded,
                                 Dwarf_Die *variable);

/* The word that an attribute's DWARF expression computes. `object`, unless it is NULL, is pushed on
 * the stack first. */
const struct ir_node *dwarf_location_value(struct context *context,
                                           const struct loaded_module *loaded,
                                           Dwarf_Attribute *attribute,
                                           const struct ir_node *object);

/* The DWARF register number of DW_OP_reg0 to DW_OP_regx, or -1 for any other operation. */
int dwarf_location_register(const Dwarf_Op *op);
