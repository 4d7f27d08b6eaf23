/* Compares strings by their characters. A function with a result replaces `text` with it. */
#pragma once

#include "debuginfo/operand/operand.h"

/* `text` is any kind of string, and the result is 1 or 0. `literal` is what
 * stands between the quotes, with its escapes. */
MUST_USE struct error *strings_equal_literal(struct context *context, struct operand *text,
                                             struct slice literal);

/* Fails unless both are strings of Fortran. */
MUST_USE struct error *strings_equal_fortran(const struct context *context, struct operand *text,
                                             const struct operand *other);

/* The operand for a literal: an array of characters with its NUL. */
struct operand strings_literal(const struct context *context, struct slice literal);

/* In the functions below, a string is an array of characters, a pointer to them, or a string of a
 * standard library. */

/* Compares up to `count` bytes. The result is that of strncmp or, without `ends_at_nul`, memcmp. */
MUST_USE struct error *strings_compare(struct context *context, struct operand *text,
                                       const struct operand *other, uint64_t count,
                                       bool ends_at_nul);
/* The result is the string's length, or `bound` if it is longer. */
MUST_USE struct error *strings_length(struct context *context, struct operand *text,
                                      uint64_t bound);
/* Reads the string now. The context's pool owns `*bytes`. */
MUST_USE struct error *strings_read(struct context *context, const struct operand *text,
                                    const uint8_t **bytes, size_t *length);
