/* Splits a range of bytes into the aligned pieces that hardware slots can watch. */
#pragma once

#include "arch/arch.h"

enum { SLOTS_MAX = 16 };

struct slot_range {
    uint64_t address, size; /* `size` is 0 for an instruction */
};

/* Covers exactly these bytes, so that an access to a neighbour never traps. Returns how many slots
 * that takes, and fills in at most SLOTS_MAX of `ranges`. */
uint64_t slots_cover(const struct arch *arch, uint64_t address, uint64_t size,
                     struct slot_range ranges[SLOTS_MAX]);
