/* Resolves indirect functions (ifuncs) such as memcpy. Their symbol is only a resolver, which
 * chooses an implementation for the CPU. */
#pragma once

#include "debuginfo/address_space/address_space.h"
#include "debuginfo/elf/symbol_table.h"

/* Sets `*address` to the chosen implementation, as an address in the file. Fails with
 * ERROR_NOT_FOUND if the dynamic linker has not chosen yet. */
MUST_USE struct error *ifunc_resolve(struct address_space *space,
                                     const struct loaded_module *loaded,
                                     const struct elf_symbol *symbol, uint64_t *address);
