/* Explains why a name was not found, and suggests what to write instead. */
#pragma once

#include "debuginfo/operand/search.h"

/* Returns the error for `name`. `match` is the best result of the search in the debug info.
 * `symbol_error` is the error from the search for a symbol, and is taken over. */
MUST_USE struct error *suggest_name(struct context *context, const struct token *name,
                                    struct match *match, struct error *symbol_error);
