/* Computes unwind rows for code that has no unwind tables, by reading the code. */
#pragma once

#include "debuginfo/address_space/address_space.h"
#include "debuginfo/unwind/row.h"

/* False if the code does not show where the return address is. */
bool frame_pointer_row(struct address_space *space, uint64_t pc, bool is_return_address,
                       struct row *row);
