/* Lists the parameters and local variables of the function at a context's pc. */
#pragma once

#include "debuginfo/operand/operand.h"

/* The index of the innermost function or inlined call at or outside the scope `index`. If there is
 * none, the index of the unit. */
size_t frame_function(struct frame *frame, size_t index);

/* Appends (as Dwarf_Die) the named variables and parameters of one scope, in the source's order. */
void frame_variables(Dwarf_Die *scope, UT_array *variables);

/* Like dwarf_location_of, for a variable of the frame or of its source file. */
struct operand frame_variable(struct context *context, Dwarf_Die *variable);
