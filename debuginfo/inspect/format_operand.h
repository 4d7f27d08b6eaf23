/* Reads an operand from the target, and formats its value. */
#pragma once

#include "debuginfo/operand/operand.h"

/* Reads the operand from `scope`, and appends its text as value_format would. */
MUST_USE struct error *operand_format(const struct scope *scope, const struct operand *operand,
                                      UT_string *out);
/* The variant that a Rust enum holds now, or NULL. */
const struct member *operand_variant(const struct scope *scope, const struct operand *operand);
