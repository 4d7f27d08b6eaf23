/* What a DWARF entry lies in, and the names that come of that. */
#pragma once

#include "debuginfo/elf/module.h"

bool die_parent(struct module *module, Dwarf_Die *die, Dwarf_Die *parent);

/* Whether its language has no scopes in names. */
bool die_is_c(struct module *module, Dwarf_Die *die);

/* As "ns::Class::member" or "function::counter", without anonymous scopes. The caller frees it. */
NEVER_NULL char *die_qualified_name(struct module *module, Dwarf_Die *die);

/* As a frame shows it. NULL if it has none. The caller frees it. */
char *die_function_name(struct module *module, Dwarf_Die *function);
