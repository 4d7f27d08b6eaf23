/* Rows for code that has no tables. */
#pragma once

#include "debuginfo/space.h"
#include "debuginfo/unwind/row.h"

bool frame_pointer_row(struct space *space, uint64_t pc, bool is_return_address, struct row *row);

/* Replaces a row that rests on the frame pointer if `pc` is in an epilogue that no longer does. */
void frame_pointer_mend_epilogue(struct space *space, uint64_t pc, struct row *row);
