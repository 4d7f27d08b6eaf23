/* Rows for code that has no tables. */
#pragma once

#include "debuginfo/address_space/address_space.h"
#include "debuginfo/unwind/row.h"

bool frame_pointer_row(struct address_space *space, uint64_t pc, bool is_return_address,
                       struct row *row);
