/* What a pointer in a hit leads to. For the library's own use. */
#pragma once

#include "client/lib/target/process.h"
#include "debuginfo/types/value.h"

/* `<function>`, `<variable+0x10>` or `"string"`, printable and kept in `text`; or NULL. `value` is
 * as value_format spells it, and `type` may be NULL or no pointer. The process has run on since the
 * hit, so a string is read only from a file's constants, or from `copy`: memory that came with the
 * hit, or NULL. */
const char *pointee_describe(const struct process *process, const struct type *type,
                             const char *value, const struct memory *copy, UT_string *text);
