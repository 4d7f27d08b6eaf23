/* What one instruction accesses, and what it does to a state. */
#pragma once

#include "debuginfo/tracking/state.h"

/* Takes in the variables that DWARF puts in registers at this step. Past the first of a block, that
 * is only those that are new there. */
void transfer_enter(const struct function *function, int step, bool starts_block,
                    struct state *state);

/* Moves the state past the step. `accesses`, unless NULL, gets one for each memory operand. */
void transfer_run(const struct function *function, int step, struct state *state,
                  struct typed_access *accesses);
