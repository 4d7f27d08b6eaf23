/* Declares the x86-64 and i386 ports and their register numbers. */
#pragma once

#include "arch/arch.h"

enum { X86_DIRECTION_FLAG = 1 << 10, X86_RESUME_FLAG = 1 << 16 };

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
extern const struct allocator_hooks x86_64_allocator_hooks;

/* The order of the 32-bit struct user_regs_struct. */
enum i386_register {
    I386_EBX,
    I386_ECX,
    I386_EDX,
    I386_ESI,
    I386_EDI,
    I386_EBP,
    I386_EAX,
    I386_DS,
    I386_ES,
    I386_FS,
    I386_GS,
    I386_ORIG_EAX,
    I386_EIP,
    I386_CS,
    I386_EFLAGS,
    I386_ESP,
    I386_SS,
    I386_GS_BASE, /* not in NT_PRSTATUS: the base of the NT_386_TLS entry that gs selects */
    I386_REGISTER_COUNT,
};

extern const struct arch arch_i386;
