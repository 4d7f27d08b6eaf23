/* Gives a meaning to what looks like a call. Nothing is ever called in the target. */
#pragma once

#include "debuginfo/operand/operand.h"
#include "debuginfo/syntax/parser.h"

/* If the NODE_CALL names a built-in function such as strcmp, computes its result. Otherwise leaves
 * `operand->type` NULL. A length need only be exact up to `bound`. */
MUST_USE struct error *call_function(struct context *context, const struct node *call,
                                     uint64_t bound, struct operand *operand);

/* Replaces `*operand` with the result of its method `name`, such as size or front, and sets
 * `*is_method`. If the operand's type has no methods that we know, it only clears that. */
MUST_USE struct error *call_method(struct context *context, struct slice name,
                                   const struct node *argument, struct operand *operand,
                                   bool *is_method);

/* The error for a call that is none of these. */
MUST_USE struct error *call_refuse(const struct node *call);
