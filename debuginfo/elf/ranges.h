/* Look-ups by address in an array of ranges, which may nest or overlap. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"

struct range {
    uint64_t start, end;
    uint64_t value; /* the owner's; of ranges that start together, the greatest is found first */
    uint64_t reach; /* the greatest end so far */
};

/* Ignores an empty range, and one at address 0, where linkers leave the code that they discard. */
void ranges_add(UT_array *ranges, uint64_t start, uint64_t end, uint64_t value);
/* Call it between adding and finding. */
void ranges_sort(UT_array *ranges);
/* Of those that hold `address`, the one that starts last. NULL if none. */
const struct range *ranges_find(const UT_array *ranges, uint64_t address);
