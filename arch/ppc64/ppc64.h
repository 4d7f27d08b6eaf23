/* Declares the two ppc64 ports, one for each byte order, and their register numbers. */
#pragma once

#include "arch/arch.h"

/* The order of struct pt_regs, which starts with r0 to r31. */
enum ppc64_register {
    PPC64_R0,
    PPC64_SP,
    PPC64_TOC,
    PPC64_R3,
    PPC64_R12 = 12,
    PPC64_R13,
    PPC64_NIP = 32,
    PPC64_MSR,
    PPC64_ORIG_R3,
    PPC64_CTR,
    PPC64_LR,
    PPC64_XER,
    PPC64_CR,
    PPC64_SOFTE,
    PPC64_TRAP,
    PPC64_DAR,
    PPC64_DSISR,
    PPC64_RESULT,
    PPC64_REGISTER_COUNT,
};

extern const struct arch arch_ppc64le, arch_ppc64;
