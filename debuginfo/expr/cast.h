/* Casts, including those of C++ that move a pointer from one class to another inside an object. */
#pragma once

#include "debuginfo/operand/operand.h"
#include "debuginfo/syntax/parser.h"

/* Applies the NODE_CAST `cast` to `operand`, which is the meaning of `cast->right`. */
MUST_USE struct error *cast_apply(struct context *context, const struct node *cast,
                                  struct operand *operand);

/* Converts a fetched operand to a number or pointer type, as an assignment does. */
MUST_USE struct error *cast_convert(struct context *context, struct operand *operand,
                                    const struct type *type);

/* If one fetched operand points to a base class of what the other points to, converts the other to
 * that base, as C++ does for a comparison and for ?:. Leaves any other operands alone. */
MUST_USE struct error *cast_to_common_base(struct context *context, struct operand *a,
                                           struct operand *b);
