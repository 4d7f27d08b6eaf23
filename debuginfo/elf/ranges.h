/* Finds an address in an array of ranges, which may nest or overlap. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"

struct range {
    uint64_t start, end;
    uint64_t value;   /* for the caller's use; if ranges start together, the greatest value wins */
    uint64_t max_end; /* the greatest `end` of this range and all before it */
};

/* Appends a range, unless it is empty or starts at 0, the address that linkers give to discarded
 * code. */
void ranges_add(UT_array *ranges, uint64_t start, uint64_t end, uint64_t value);
/* Must be called after the last ranges_add and before ranges_find. */
void ranges_sort(UT_array *ranges);
/* Of the ranges that hold `address`, the one that starts last. NULL if there is none. */
const struct range *ranges_find(const UT_array *ranges, uint64_t address);
