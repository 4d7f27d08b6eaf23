/* Lists what a variable of a library type holds, as its children in an IDE. */
#pragma once

#include "debuginfo/inspect/inspection.h"

/* Whether the variable's children are its elements or its content, and not its members. If so,
 * sets `*count`, and sets `*is_array` for elements. */
bool elements_count(const struct variable *variable, uint64_t *count, bool *is_array);
NEVER_NULL const struct variable *elements_child(const struct variable *variable, uint64_t index);
