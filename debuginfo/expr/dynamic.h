/* Arrays whose shape is known only while the program runs. */
#pragma once

#include "debuginfo/expr/operand.h"

/* Gives the operand the shape that it has now. One that Fortran reaches through a descriptor also
 * gets the address of its elements. */
MUST_USE struct error *dynamic_resolve(struct context *context, struct operand *operand);
