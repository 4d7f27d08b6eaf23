/* Within a block, a register that was loaded from a spill slot or stored to one holds that slot's
 * value. What is then done with the register shows the type of the slot's web. */
#pragma once

#include "debuginfo/typeinfer/naming.h"

struct spill_types {
    int webs[ARCH_MAX_REGISTERS]; /* before the step */
    int next[ARCH_MAX_REGISTERS]; /* after it */
};

void spill_types_begin_block(struct spill_types *spill_types);
/* From declarations, the parameters of a call, and arithmetic with integers. Call it first. */
void spill_types_step(struct spill_types *spill_types, const struct function *function, int step,
                      const struct state *state);
/* For one register of an access. */
void spill_types_access(struct spill_types *spill_types, const struct function *function, int step,
                        const struct memory_operand *operand, int half,
                        const struct finding *finding);
