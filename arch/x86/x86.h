/* x86-64. */
#pragma once

#include "arch/arch.h"

/* The order of struct user_regs_struct. The kernel's pt_regs is the part before X86_FS_BASE. */
enum x86_register {
    X86_R15,
    X86_R14,
    X86_R13,
    X86_R12,
    X86_RBP,
    X86_RBX,
    X86_R11,
    X86_R10,
    X86_R9,
    X86_R8,
    X86_RAX,
    X86_RCX,
    X86_RDX,
    X86_RSI,
    X86_RDI,
    X86_ORIG_RAX,
    X86_RIP,
    X86_CS,
    X86_EFLAGS,
    X86_RSP,
    X86_SS,
    X86_FS_BASE,
    X86_GS_BASE,
    X86_DS,
    X86_ES,
    X86_FS,
    X86_GS,
    X86_REGISTER_COUNT,
};

extern const struct arch arch_x86_64;
