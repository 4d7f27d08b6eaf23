/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Defines the bytecode that every condition is compiled to. It is a stack machine over 64-bit words
 * and a target's registers, with forward jumps only. A condition holds if it leaves a nonzero
 * word. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    CONDITION_MAX_LENGTH = 1024,
    CONDITION_KERNEL_LENGTH = 128, /* a longer one is judged by the worker, at a stop */
    CONDITION_STACK_DEPTH = 16,
    CONDITION_VALUE_MAX = 64,
};

/* Special offsets for OP_OLD and OP_NEW, in a watch of more than CONDITION_VALUE_MAX bytes. With
 * CONDITION_ELEMENT the condition is tried on each element that the hit touched, until it holds.
 * CONDITION_ACCESSED stands for the up to 8 bytes that the instruction accessed. */
#define CONDITION_ELEMENT UINT64_MAX
#define CONDITION_ACCESSED (UINT64_MAX - 1)

enum condition_opcode {
    /* Push one word. Loads take `size` bytes (1 to 8) in the target's order, zero-extended. */
    OP_CONSTANT, /* `operand` */
    OP_REGISTER, /* index `operand` in the architecture's table */
    OP_OLD,      /* from offset `operand` of the watched bytes as they were */
    OP_NEW,      /* the same, as they are */
    OP_TID,
    OP_PICK, /* a copy of the word `operand` places below the top */

    /* Replace the top word. */
    OP_LOAD,        /* the target's memory at that address */
    OP_SIGN_EXTEND, /* from `operand` bits */
    OP_ZERO_EXTEND,
    OP_NOT,         /* logical */
    OP_WIDEN_FLOAT, /* the bits of a float, to those of a double */

    /* Pop b, pop a, push a OP b. */
    OP_ADD,
    OP_SUBTRACT,
    OP_MULTIPLY,
    OP_DIVIDE,
    OP_DIVIDE_SIGNED,
    OP_REMAINDER,
    OP_REMAINDER_SIGNED,
    OP_SHIFT_LEFT,
    OP_SHIFT_RIGHT,
    OP_SHIFT_RIGHT_SIGNED,
    OP_AND,
    OP_OR,
    OP_XOR,
    OP_EQUAL,
    OP_LESS,
    OP_LESS_SIGNED,
    OP_EQUAL_DOUBLE, /* false for a NaN, as in C */
    OP_LESS_DOUBLE,
    OP_LESS_EQUAL_DOUBLE,

    OP_SWAP,
    OP_DROP,
    OP_JUMP,         /* to instruction `operand`; the length itself means the end */
    OP_JUMP_IF_ZERO, /* pops the word that it tests */
    OP_COUNT,
};

struct condition_insn {
    uint32_t opcode;
    uint32_t size;
    uint64_t operand;
};

struct condition {
    uint64_t length; /* 0: always true */
    struct condition_insn code[CONDITION_MAX_LENGTH];
};
