/* Finds a function and its inlined copies by name, in one module's DWARF. */
#pragma once

#include "debuginfo/address_space/symbol_query.h"

/* Returns where a breakpoint goes in each, as addresses in the file (uint64_t). The module owns the
 * array. */
const UT_array *module_find_function(struct module *module, const struct symbol_query *query);
