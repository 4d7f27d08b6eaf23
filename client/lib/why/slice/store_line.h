/* Judges whether the debug info gives the true source line of a store. An optimising compiler may
 * merge the stores of several branches into one instruction, which then has the line of just one of
 * them, or no line at all. */
#pragma once

#include "client/lib/why/slice/snapshot.h"

struct store_line {
    uint64_t pc;      /* whose line to show: the store, or code just before it if it has no line */
    bool is_doubtful; /* that line is in the program's own code, and may be the wrong one */
};

struct store_line store_line_find(const struct snapshot *snapshot, uint64_t pc);
