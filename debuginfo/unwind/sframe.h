/* Computes unwind rows from an SFrame section, of versions 1 to 3. */
#pragma once

#include "debuginfo/unwind/row.h"

/* Computes the row for `address`, given the section's contents and its address. False if no row
 * covers it. */
bool sframe_row(const struct arch *arch, struct span section, uint64_t section_address,
                uint64_t address, struct row *row);
