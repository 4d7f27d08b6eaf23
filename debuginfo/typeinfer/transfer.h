/* What one instruction accesses, and what it does to a state. */
#pragma once

#include "debuginfo/typeinfer/spill_types.h"

/* Takes in the variables that DWARF puts in registers at this step. Past the first of a block, that
 * is only those that are new there. */
void transfer_enter(const struct function *function, int step, bool starts_block,
                    struct state *state);

struct named_site {
    uint64_t pc;
    uint64_t next; /* the instruction that only it leads to, or 0 */
    int step, operand, web;
    int64_t frame_offset; /* from the CFA, or 0 */
    struct typed_access access;
};

/* What is kept of a run, once the states are at rest. */
struct record {
    UT_array *sites; /* a struct named_site for each memory operand */
    struct spill_types spill_types;
};

/* Moves the state past the step. `record` may be NULL. */
void transfer_run(const struct function *function, int step, struct state *state,
                  struct record *record);
