/* Declares the 64-bit RISC-V port and its register numbers. */
#pragma once

#include "arch/arch.h"

/* The order of struct user_regs_struct: the pc in place of x0, then x1 to x31. */
enum riscv_register {
    RISCV_PC,
    RISCV_RA,
    RISCV_SP,
    RISCV_GP,
    RISCV_TP,
    RISCV_S0 = 8,
    RISCV_A0 = 10,
    RISCV_A7 = 17,
    /* From NT_RISCV_VECTOR. */
    RISCV_VL = 32,
    RISCV_VLENB,
    RISCV_REGISTER_COUNT,
};

extern const struct arch arch_riscv64;
