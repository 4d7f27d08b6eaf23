/* Rows from DWARF call frame information. Addresses are the file's own. */
#pragma once

#include "debuginfo/unwind/row.h"

struct module;

/* `*row_start` is the first address that the row holds for. */
bool cfi_row(const struct arch *arch, struct module *module, uint64_t address, struct row *row,
             uint64_t *row_start);
