/* Expands the macros of C and C++, which compilers describe with -g3. */
#pragma once

#include "debuginfo/operand/operand.h"

/* Sets `*expanded` to `text` with its macros expanded. The context's pool owns it. */
MUST_USE struct error *macros_expand(struct context *context, const char *text,
                                     const char **expanded);
