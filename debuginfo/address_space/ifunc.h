/* Indirect functions, such as memcpy, whose symbol is only the code that chooses among versions. */
#pragma once

#include "debuginfo/elf/symbol_table.h"

/* The chosen code, as an address of the file. ERROR_NOT_FOUND while none has been chosen. */
MUST_USE struct error *ifunc_resolve(struct address_space *space,
                                     const struct loaded_module *loaded,
                                     const struct elf_symbol *symbol, uint64_t *address);
