/* What a function's instructions show, where its DWARF would mislead. */
#pragma once

#include "debuginfo/expr/operand.h"

struct code_checks {
    bool loops_to_entry; /* so being at its first instruction is no new call */
    /* Those that it restores for its caller, and never loads otherwise. gcc may drop the only copy
     * into one, and still place a variable there. */
    uint64_t idle_registers;
};

/* Of the function at the context's pc, which must have debug info. */
NEVER_NULL const struct code_checks *code_checks_of(struct context *context);
