/* Reads the macro definitions that a compiler records with -g3 (DWARF 5, 6.3). */
#pragma once

#include "debuginfo/elf/module.h"

/* The module owns its tables. Each is read when it is first searched. */
struct macro_table;

/* The macros that are defined at the source line of `address`. NULL if its unit describes none.
 * The table is valid until the next call for the same module. */
struct macro_table *macro_table_at(struct module *module, uint64_t address);
/* The macros of all units. NULL if the module describes none. */
struct macro_table *macro_table_of(struct module *module);

/* Returns what follows the name in the macro's #define, such as " 100" or "(a,b) a+b", or NULL.
 * Sets `*is_ambiguous` if units define it differently. */
const char *macro_table_find(struct macro_table *table, const char *name, bool *is_ambiguous);
