/* What the code for lines needs of DWARF's units, beyond debuginfo/elf/module.h. */
#pragma once

#include "debuginfo/elf/module.h"

/* The unit in the main file, which has the line table: for split DWARF, the skeleton. */
bool module_line_unit_at(struct module *module, uint64_t address, Dwarf_Die *unit);
/* As module_next_unit, for those. */
bool module_next_line_unit(struct module *module, Dwarf_CU **cursor, Dwarf_Die *unit);

/* Calls `visit` for each function in the unit, and with `inlined` for each inlined call too. */
void unit_visit_functions(Dwarf_Die *unit, bool inlined,
                          void (*visit)(Dwarf_Die *function, void *context), void *context);

/* A file name of the unit's line table, made absolute where it can be. The caller frees it. */
NEVER_NULL char *unit_file_path(Dwarf_Die *unit, const char *file);
