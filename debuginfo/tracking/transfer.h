/* What one instruction accesses, and what it does to a state. */
#pragma once

#include "debuginfo/tracking/state.h"

/* Takes in the variables that DWARF puts in registers at this step. Past the first of a block, that
 * is only those that are new there. */
void transfer_enter(const struct function *function, int step, bool starts_block,
                    struct state *state);

struct named_site {
    uint64_t pc;
    int step, operand, web;
    struct typed_access access;
};

/* Moves the state past the step. Once the states are at rest, give `sites`: a struct named_site is
 * appended for each memory operand, and webs are told what it shows. */
void transfer_run(const struct function *function, int step, struct state *state,
                  UT_array *sites);
