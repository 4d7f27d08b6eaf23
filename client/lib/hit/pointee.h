/* Describes what a pointer in a hit points to. For the library's own use. */
#pragma once

#include "client/lib/target/process.h"
#include "debuginfo/types/value.h"

/* Returns `<function>`, `<variable+0x10>` or `"string"`, printable and stored in `text`. Returns
 * NULL if `type` is NULL or no pointer, or if nothing is known. `value` is the pointer as
 * value_format prints it.
 *
 * The process has run on since the hit, so a string is read only from a file's read-only data, or
 * from `copy`: memory that was captured with the hit, or NULL. */
const char *pointee_describe(const struct process *process, const struct type *type,
                             const char *value, const struct memory *copy, UT_string *text);
