/* Applies one instruction to an abstract state, and names its accesses. */
#pragma once

#include "debuginfo/typeinfer/spill_types.h"

/* Applies the variables that DWARF puts in registers at this instruction. After the first
 * instruction of a basic block, only those that are new there are applied. */
void transfer_enter(const struct function *function, int step, bool starts_block,
                    struct state *state);

struct operand_result {
    uint64_t pc;
    uint64_t next; /* the next instruction, if only this one leads to it; or 0 */
    int step, operand, web;
    int64_t frame_offset; /* for a stack access, the offset from the CFA; or 0 */
    struct typed_access access;
};

/* Collects the results of the last pass, after the states have reached their fixed point. */
struct record {
    UT_array *sites; /* a struct operand_result for each memory operand */
    struct spill_types spill_types;
};

/* Updates the state to that after the instruction. `record` may be NULL. */
void transfer_run(const struct function *function, int step, struct state *state,
                  struct record *record);
