/* Rows from an SFrame section, of versions 1 to 3. */
#pragma once

#include "debuginfo/unwind/row.h"

/* `section` is loaded at `section_address`. */
bool sframe_row(const struct arch *arch, struct span section, uint64_t section_address,
                uint64_t address, struct row *row);
