/* Declares the Alpha port and its register numbers. */
#pragma once

#include "arch/arch.h"

/* The order of a core file's registers, which start with r0 to r28. gdb numbers them as DWARF does.
 */
enum alpha_register {
    ALPHA_R0,
    ALPHA_FP = 15,
    ALPHA_R19 = 19,
    ALPHA_RA = 26,
    ALPHA_GP = 29,
    ALPHA_SP,
    ALPHA_PC, /* in place of r31, which is zero */
    ALPHA_UNIQUE,
    ALPHA_REGISTER_COUNT,
};

extern const struct arch arch_alpha;
extern const struct table alpha_table;
