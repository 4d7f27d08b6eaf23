/* Declares the arm64 port and its register numbers. */
#pragma once

#include "arch/arch.h"

/* The order of struct user_pt_regs, which starts with x0 to x30. */
enum arm64_register {
    ARM64_X0,
    ARM64_X8 = 8,
    ARM64_FP = 29,
    ARM64_LR,
    ARM64_SP,
    ARM64_PC,
    ARM64_PSTATE,
    ARM64_TPIDR, /* from NT_ARM_TLS */
    ARM64_VG,    /* from NT_ARM_SVE: the vector length in units of 8 bytes */
    /* Only the kernel's code reads these. */
    ARM64_SP_EL0,
    ARM64_TPIDR_EL1,
    ARM64_REGISTER_COUNT,
};

extern const struct arch arch_arm64;
extern const struct data_flow arm64_data_flow;

bool arm64_allows_uprobe(const struct arch *arch, const uint8_t *code, size_t size);
