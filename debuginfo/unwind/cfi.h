/* Computes unwind rows from DWARF call frame information (CFI). Addresses are those in the file. */
#pragma once

#include "debuginfo/unwind/row.h"

struct module;

/* Computes the row for `address`, and the first address at which that row holds. False if no CFI
 * covers the address. */
bool cfi_row(const struct arch *arch, struct module *module, uint64_t address, struct row *row,
             uint64_t *row_start);
