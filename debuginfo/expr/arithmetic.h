/* C's operators and conversions. Their operands must have been through operand_fetch, and the
 * result replaces the first operand. */
#pragma once

#include "debuginfo/operand/operand.h"

struct operand arithmetic_constant(const struct context *context, const struct token *token);
MUST_USE struct error *arithmetic_convert(const struct context *context, struct operand *operand,
                                          const struct type *type);
/* Computes 1 if the operand is not zero, and otherwise 0. */
const struct ir_node *arithmetic_truth(const struct context *context,
                                       const struct operand *operand);
MUST_USE struct error *arithmetic_unary(const struct context *context, char symbol,
                                        struct operand *operand);
MUST_USE struct error *arithmetic_binary(struct context *context, struct slice symbol,
                                         struct operand *left, struct operand right);
MUST_USE struct error *arithmetic_choose(const struct context *context, struct operand *test,
                                         struct operand yes, struct operand no);
