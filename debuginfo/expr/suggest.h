/* Why a name means nothing here, and what to write instead. */
#pragma once

#include "debuginfo/expr/search.h"

/* `match` is the best that a search for a variable found. Takes `absence`, the failure of a search
 * for a symbol. */
MUST_USE struct error *suggest_name(struct context *context, const struct token *name,
                                    struct match *match, struct error *absence);
