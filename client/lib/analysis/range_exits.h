/* A loop on one line may run for billions of instructions, so it is not stepped through: the thread
 * runs until it gets to a breakpoint on one of the ways out. */
#pragma once

#include "arch/arch.h"

enum { RANGE_EXITS_MAX = 8 };

struct step_range {
    uint64_t start, end, pc;
    bool runs_calls; /* if not, a call is a way out */
};

/* Where control can leave the stretch. 0 if it has neither a loop nor a call to run, or if they
 * cannot be used. */
size_t range_exits_find(const struct arch *arch, const struct memory *code,
                        const struct step_range *range, uint64_t exits[RANGE_EXITS_MAX]);
