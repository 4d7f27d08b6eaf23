/* Reads an operand from the target, and formats its value. */
#pragma once

#include "debuginfo/operand/operand.h"

/* Reads the operand from `scope`, and appends its text as value_format would, except that library
 * types show what they hold. */
MUST_USE struct error *operand_format(const struct scope *scope, const struct operand *operand,
                                      UT_string *out);
/* The same, for a scope that has only the memory in a hit's record. A container whose elements are
 * not in there shows its members. */
MUST_USE struct error *operand_format_recorded(const struct scope *scope,
                                               const struct operand *operand, UT_string *out);
/* The variant that a Rust enum holds now, or NULL. */
const struct member *operand_variant(const struct scope *scope, const struct operand *operand);

/* The state of formatting one value, with all that is nested in it. */
struct formatter {
    struct context context;
    UT_string *out;
    size_t limit; /* the length of `out` from which the rest is "..." */
    unsigned depth;
    bool is_recorded;
};

MUST_USE struct error *formatter_put(struct formatter *formatter, const struct operand *operand);
/* Returns false, and appends nothing, if the operand is to be shown by its members. */
bool formatter_put_library(struct formatter *formatter, const struct operand *operand);
