/* Handles arrays whose bounds are known only while the program runs. */
#pragma once

#include "debuginfo/operand/operand.h"

/* Gives the array operand the bounds that it has now. If it is a Fortran descriptor, the operand's
 * address becomes that of the elements. */
MUST_USE struct error *dynamic_array_resolve(struct context *context, struct operand *operand);

/* Does the same for the array that a fetched pointer points to, as for a parameter `double
 * a[n][m]`. Leaves any other operand alone. */
MUST_USE struct error *dynamic_array_resolve_target(struct context *context,
                                                    struct operand *pointer);
