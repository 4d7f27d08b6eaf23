/* Infers the types of spill slots. Within a basic block, a register that was loaded from a slot or
 * stored to one holds that slot's value. How the code then uses the register reveals the type of
 * the slot's web (see webs.h). */
#pragma once

#include "debuginfo/typeinfer/naming.h"

struct spill_types {
    /* The web that each register belongs to before the instruction, or NO_WEB. */
    int webs[ARCH_MAX_REGISTERS];
    int next[ARCH_MAX_REGISTERS]; /* the same after the instruction */
};

void spill_types_begin_block(struct spill_types *spill_types);
/* Notes the types that one instruction reveals through DWARF variables, a call's parameters or
 * integer arithmetic. Call it before the instruction's accesses are noted. */
void spill_types_step(struct spill_types *spill_types, const struct function *function, int step,
                      const struct state *state);
/* Notes the type that one memory access reveals. `half` chooses a register of a load or store
 * pair. */
void spill_types_access(struct spill_types *spill_types, const struct function *function, int step,
                        const struct memory_operand *operand, int half,
                        const struct named_access *named);
