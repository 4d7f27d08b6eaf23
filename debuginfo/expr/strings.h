/* Compares strings by their characters. Each function replaces `text` with the result, 1 or 0. */
#pragma once

#include "debuginfo/operand/operand.h"

/* `text` is an array of characters, a pointer to them, or a string of Fortran. `literal` is what
 * stands between the quotes, with its escapes. */
MUST_USE struct error *strings_equal_literal(struct context *context, struct operand *text,
                                             struct slice literal);

/* Fails unless both are strings of Fortran. */
MUST_USE struct error *strings_equal_fortran(const struct context *context, struct operand *text,
                                             const struct operand *other);
