/* Arrays whose shape is known only while the program runs. */
#pragma once

#include "debuginfo/expr/operand.h"

/* Gives the operand the shape that it has now. One that Fortran reaches through a descriptor also
 * gets the address of its elements. */
MUST_USE struct error *dynamic_array_resolve(struct context *context, struct operand *operand);

/* The same for what a fetched pointer points to, as in `double a[n][m]`. Leaves any other alone. */
MUST_USE struct error *dynamic_array_resolve_target(struct context *context,
                                                    struct operand *pointer);
