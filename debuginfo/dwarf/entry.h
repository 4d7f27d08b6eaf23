/* Where a function is entered, and where its body starts. Addresses are the file's own. */
#pragma once

#include "debuginfo/elf/module.h"

/* Of a function or an inlined call. False if the DIE has no code. */
bool function_entry(Dwarf_Die *function, uint64_t *entry);

/* Whether this is the rest of a function that the compiler has split, and so no new call. */
bool entry_continues_call(struct module *module, Dwarf_Die *function, uint64_t entry);

/* Where every call passes once its parameters can be read. Returns any other address than a
 * function's entry as it is. */
uint64_t entry_past_prologue(struct module *module, uint64_t entry);

/* The end of a function's prologue, whether or not its parameters have to wait for that. */
bool entry_body(struct module *module, Dwarf_Die *function, uint64_t *body);

/* gcc gives up following variables in a very large function, or when told to. It then names for
 * each the register that it is in most of the time, as if it were there throughout. */
bool function_is_untracked(const struct arch *arch, Dwarf_Die *function);

/* The function or inlined call that a statement of `line`, at `address`, belongs to. */
bool function_of_statement(struct module *module, uint64_t address, int line, Dwarf_Die *function);

/* On ppc64le and Alpha, callers in the same module enter a function a little way in. This moves an
 * address that they would skip to where they arrive. */
uint64_t entry_for_all_callers(struct module *module, uint64_t address);
