/* Within a block, a register that was loaded from a spill slot or stored to one holds that slot's
 * value. What is then done with the register shows the type of the slot's web. */
#pragma once

#include "debuginfo/typeinfer/naming.h"

struct evidence {
    int webs[ARCH_MAX_REGISTERS]; /* before the step */
    int next[ARCH_MAX_REGISTERS]; /* after it */
};

void evidence_begin_block(struct evidence *evidence);
/* From declarations, the parameters of a call, and arithmetic with integers. Call it first. */
void evidence_step(struct evidence *evidence, const struct function *function, int step,
                   const struct state *state);
/* For one register of an access. */
void evidence_access(struct evidence *evidence, const struct function *function, int step,
                     const struct memory_operand *operand, int half, const struct finding *finding);
