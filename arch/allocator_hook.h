/* Defines the code that is put before an allocator's functions, inside the target. It counts the
 * allocations, and passes a breakpoint only for the blocks that hold one chosen address. All other
 * blocks cost a few instructions and no trap. */
#pragma once

#include "arch/arch.h"

enum { HOOK_CODE_MAX = 256, HOOK_RECENT_COUNT = 4, HOOK_NO_ARGUMENT = -1 };

/* The variables that the hooks of one allocator share, in the target. */
struct hook_data {
    int64_t
        countdown; /* each allocation takes 1 from it; the alarm is passed while it is negative */
    uint64_t address; /* the chosen one */
    uint64_t reach;   /* 1 + the offset of `address` in the block that held it last */
    int64_t recent[HOOK_RECENT_COUNT]; /* `countdown` at the last such calls, newest first */
};

/* What one function does. Arguments are given by their position, and are among the first three. */
struct hook_role {
    int8_t freed; /* the pointer that it frees */
    bool allocates;
    /* The size is `size` times `count`. With no `size`, a block is taken to hold the address if it
     * starts no further below than any before it. */
    int8_t size, count;
    bool stores_result; /* through its first argument */
};

struct hook_request {
    struct hook_role role;
    uint64_t address;           /* where the code will be */
    uint64_t data, common_code; /* the addresses of the hook_data and of write_common's code */
    /* The function's first instructions: at least `jump_size` bytes of them. */
    const struct insn *insns;
    size_t insn_count;
    const uint8_t *code;
};

/* A call that has reached the breakpoint for the chosen block. */
struct hooked_call {
    uint64_t hook;   /* an address in the hook's code */
    bool is_return;  /* the block has been allocated; otherwise it is about to be freed */
    uint64_t offset; /* of the chosen address in the block */
    uint64_t size, first_argument;
};

/* While a hook runs, the frame pointer leads to the hooked function's caller. */
struct allocator_hooks {
    uint8_t jump_size;
    uint8_t alarm, block; /* the offsets of the two breakpoints in the common code */
    /* These write at most HOOK_CODE_MAX bytes, and return their count. `write_hook` returns 0 if
     * the first instructions cannot be moved. */
    size_t (*write_common)(uint64_t address, uint64_t data, uint8_t *code);
    size_t (*write_hook)(const struct hook_request *request, uint8_t *code);
    size_t (*write_jump)(uint64_t address, uint64_t target, uint8_t *code);
    /* For a thread that is stopped at the `block` breakpoint. */
    bool (*read_call)(const struct registers *registers, const struct memory *memory,
                      struct hooked_call *call);
};
