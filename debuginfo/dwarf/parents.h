/* Finds the parent of a DIE, and the qualified names that follow from its parents. */
#pragma once

#include "debuginfo/elf/module.h"

/* False for a unit's own DIE. */
bool die_parent(struct module *module, Dwarf_Die *die, Dwarf_Die *parent);

/* Whether the DIE comes from C, whose names have no scopes. */
bool die_is_c(struct module *module, Dwarf_Die *die);

/* Returns a name such as "ns::Class::member" or "function::counter", without anonymous scopes. The
 * caller frees it. */
NEVER_NULL char *die_qualified_name(struct module *module, Dwarf_Die *die);

/* Returns the name that a stack frame shows for the function, or NULL if it has none. The caller
 * frees it. */
char *die_function_name(struct module *module, Dwarf_Die *function);
