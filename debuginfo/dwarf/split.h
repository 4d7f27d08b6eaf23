/* Split DWARF, where a program has only a skeleton of each unit, and the rest is in another file.
 */
#pragma once

#include "debuginfo/elf/module.h"

/* If `unit` is a skeleton, replaces it with the full unit. If that cannot be found, leaves `unit`
 * as it is, and records the reason for module_missing_debug_info. */
void split_unit_resolve(struct module *module, Dwarf_Die *unit);
