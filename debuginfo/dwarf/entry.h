/* Finds where a function is entered, and where its prologue ends. Addresses are those in the
 * file. */
#pragma once

#include "debuginfo/elf/module.h"

/* Finds the first address of a function or an inlined call. False if the DIE has no code. */
bool function_entry(Dwarf_Die *function, uint64_t *entry);

/* Whether `function` is the second part of a function that the compiler has split. Entering it is
 * then not a new call. */
bool entry_continues_call(struct module *module, Dwarf_Die *function, uint64_t entry);

/* Given a function's entry, returns the first address that every call passes and at which the
 * parameters can be read. Any other address is returned unchanged, apart from what
 * entry_for_all_callers does. */
uint64_t entry_past_prologue(struct module *module, uint64_t entry);

/* Finds the end of the prologue, even if the parameters can be read earlier. */
bool entry_body(struct module *module, Dwarf_Die *function, uint64_t *body);

/* Whether gcc has not tracked the function's variables, because it is very large or because of
 * -fno-var-tracking. DWARF then places each variable, for the whole function, in the register that
 * holds it most of the time. */
bool function_is_untracked(const struct arch *arch, Dwarf_Die *function);

/* Finds the function or inlined call that the statement of `line` at `address` belongs to. */
bool function_of_statement(struct module *module, uint64_t address, int line, Dwarf_Die *function);

/* On ppc64le and Alpha, calls from the same module skip a function's first instructions. If
 * `address` is among those, this returns the address at which such calls arrive. */
uint64_t entry_for_all_callers(struct module *module, uint64_t address);
