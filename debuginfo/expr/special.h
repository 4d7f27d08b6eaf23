/* Finds the things that have a name in an expression, but none in the debug info. */
#pragma once

#include "debuginfo/operand/operand.h"

/* Finds the number of an error or a signal, such as ENOENT or SIGSEGV. */
bool special_constant(const struct context *context, struct slice name, struct operand *operand);

/* For a name such as `malloc@got.plt`, finds that entry of the global offset table (GOT). For any
 * other name, it leaves `operand->type` NULL. */
MUST_USE struct error *special_got_entry(const struct context *context, const struct token *name,
                                         struct operand *operand);

/* Finds `$return`: the word in memory that holds the return address of the scope's frame. */
MUST_USE struct error *special_return_slot(const struct context *context, struct operand *operand);
