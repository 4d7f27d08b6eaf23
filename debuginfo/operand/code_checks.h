/* Scans a function's machine code for two cases in which its DWARF would give a wrong value. */
#pragma once

#include "debuginfo/operand/operand.h"

struct code_checks {
    bool loops_to_entry; /* it jumps to its own entry, so arriving there need not be a new call */
    /* The callee-saved registers that the function only saves and restores. gcc sometimes removes
     * the one instruction that copies a variable into such a register, and still says that the
     * variable is there. */
    uint64_t only_restored;
};

/* The result for the function at the context's pc, which must have debug info. The module owns
 * it. */
NEVER_NULL const struct code_checks *code_checks_of(struct context *context);
