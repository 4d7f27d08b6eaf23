/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Decodes arm64's exclusive loads and stores, and defines what the kernel module tells the BPF
 * program about them. Both compile this file, so it includes nothing. */
#ifndef ARM64_EXCLUSIVE_H
#define ARM64_EXCLUSIVE_H

#define ARM64_EXCLUSIVE_MODULE "debugd_exclusive"

enum { ARM64_INSN_SIZE = 4, ARM64_SEQUENCE_MAX = 16 };

/* What became of a sequence in which a slot has trapped. */
enum sequence_outcome {
    SEQUENCE_BLOCKED, /* it will fail in the same way for as long as the slot is on */
    SEQUENCE_STORED,  /* the module has run it, and the pc is just past its store */
    SEQUENCE_ENDS,    /* it leaves without a store, so the trap does it no harm */
    SEQUENCE_RETRIES, /* it has failed this time only */
    SEQUENCE_OUTCOME_COUNT,
};

/* The module leaves this number plus the outcome in `orig_x0` of the step's pt_regs. The kernel
 * uses that field only in system calls. */
#define SEQUENCE_OUTCOME_BASE 0x9d3b6e51c4f2a700ULL

/* Whether it is ldxr, stxr or one of their pair forms. The compare-and-swap of a pair, which is
 * encoded among them, is not. */
static inline _Bool arm64_is_exclusive(unsigned code)
{
    return (code & 0x3f800000) == 0x08000000 && (code & 0x80200000) != 0x00200000;
}

static inline _Bool arm64_is_exclusive_store(unsigned code)
{
    return arm64_is_exclusive(code) && !(code & 1 << 22);
}

static inline _Bool arm64_is_exclusive_pair(unsigned code)
{
    return code >> 21 & 1;
}

/* In bytes, of both registers if it has two. */
static inline unsigned arm64_exclusive_size(unsigned code)
{
    return 1U << ((code >> 30) + arm64_is_exclusive_pair(code));
}

/* The register that holds the address of a load or store. 31 is the stack pointer. */
static inline unsigned arm64_base_register(unsigned code)
{
    return code >> 5 & 31;
}

/* Whether the instruction after this one can be reached only by a jump: b, bl, br, blr or ret. */
static inline _Bool arm64_always_jumps(unsigned code)
{
    return (code & 0x7c000000) == 0x14000000 || (code & 0xfe000000) == 0xd6000000;
}

#endif
