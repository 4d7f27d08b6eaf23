/* Turns a name as each language spells it into the name that the debug info has for it. */
#pragma once

#include "debuginfo/dwarf/die.h"
#include "debuginfo/operand/operand.h"

/* Whether the program, or the module of the context's pc, has a unit in that language. */
bool spelling_has_language(struct context *context, enum language language);

/* Returns another name to try for one that was not found, or one of length 0: Fortran's in lower
 * case, Go's with its package, Rust's with the name of its crate for `crate`, and that of C++ with
 * its typedefs resolved in template arguments. The context's pool owns it. */
struct slice spelling_alternative(struct context *context, struct slice name);

/* A copy in lower case, which the context's pool owns. */
struct slice spelling_lower_case(const struct context *context, struct slice name);
