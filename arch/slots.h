/* Covering bytes with hardware slots. */
#pragma once

#include "arch/arch.h"

enum { SLOTS_MAX = 16 };

struct slot_range {
    uint64_t address, size; /* `size` is 0 for an instruction */
};

/* Covers exactly these bytes, so that a neighbour never traps. Returns how many slots that takes,
 * and fills in the first SLOTS_MAX. */
uint64_t slots_cover(const struct arch *arch, uint64_t address, uint64_t size,
                     struct slot_range ranges[SLOTS_MAX]);
