/* Finds where control can leave a range of code that is being stepped through. A loop on one line
 * may run for billions of instructions, so the thread runs to breakpoints at these exits
 * instead. */
#pragma once

#include "arch/arch.h"

enum { RANGE_EXITS_MAX = 8 };

struct step_range {
    uint64_t start, end, pc;
    bool runs_calls; /* if false, each call counts as an exit */
};

/* Fills in `exits`, and returns their number. Returns 0 if single-stepping is the way: the range
 * has no loop and no call to run, or has too many exits, or cannot be decoded. */
size_t range_exits_find(const struct arch *arch, const struct memory *code,
                        const struct step_range *range, uint64_t exits[RANGE_EXITS_MAX]);
