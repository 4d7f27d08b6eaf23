/* Evaluates IR at once, against the registers and memory of a scope. */
#pragma once

#include "debuginfo/ir/ir.h"
#include "debuginfo/operand/scope.h"
#include "debuginfo/types/object.h"

/* Evaluates the tree now. If `object` is not NULL, the address of each load is added to its
 * `pointers`. */
MUST_USE struct error *ir_evaluate(const struct scope *scope, const struct ir_node *ir,
                                   struct object *object, uint64_t *value);

/* Returns the ERROR_UNAVAILABLE "LABEL is optimised out here". */
MUST_USE struct error *optimised_out(struct slice label);
/* Reads a floating-point or vector register of the stopped thread. Returns its size, or 0 if it is
 * unknown. */
size_t scope_fp_register(const struct scope *scope, unsigned column,
                         uint8_t bytes[FP_REGISTER_MAX]);
