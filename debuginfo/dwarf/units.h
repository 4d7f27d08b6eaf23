/* Finds the compilation units and scopes of a module. Addresses are those in the file. */
#pragma once

#include "debuginfo/dwarf/die.h"
#include "debuginfo/elf/module.h"

/* Iterates over every compile, partial and type unit. With split DWARF, it gives the full units and
 * not their skeletons. `*cursor` starts as NULL. */
bool module_next_unit(struct module *module, Dwarf_CU **cursor, Dwarf_Die *unit);

/* Whether any unit is written in that language. */
bool module_has_language(struct module *module, enum language language);

/* Finds the function that holds `address`, ignoring any calls that are inlined into it. */
bool module_function_at(struct module *module, uint64_t address, Dwarf_Die *function);

enum { MODULE_MAX_SCOPES = 128 };

/* Fills in the blocks, inlined calls and function that hold `address`, innermost first, and then
 * the unit. Returns their count: 0 if no unit holds the address, and 1 if no function does. */
size_t module_scopes(struct module *module, uint64_t address, Dwarf_Die scopes[MODULE_MAX_SCOPES]);

/* Finds the unit that has the line table for `address`. With split DWARF, that is the skeleton. */
bool module_line_unit_at(struct module *module, uint64_t address, Dwarf_Die *unit);
/* Like module_next_unit, but gives skeletons and not the full units. */
bool module_next_line_unit(struct module *module, Dwarf_CU **cursor, Dwarf_Die *unit);

/* Calls `visit` for each function in the unit, and with `inlined` for each inlined call too. */
void unit_visit_functions(Dwarf_Die *unit, bool inlined,
                          void (*visit)(Dwarf_Die *function, void *context), void *context);

/* Returns a path from the unit's line table, made absolute if the unit's directory is. The caller
 * frees it. */
NEVER_NULL char *unit_file_path(Dwarf_Die *unit, const char *file);
