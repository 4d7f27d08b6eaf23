/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Checks that a condition is well formed. The worker and the RISC-V kernel module both compile this
 * file. */
#pragma once

#include "arch/condition.h"

enum condition_flaw { FLAW_NONE, FLAW_MALFORMED, FLAW_UNBALANCED, FLAW_NO_RESULT };

struct stack_effect {
    uint64_t pops, pushes;
};

static inline struct stack_effect effect_of(const struct condition_insn *insn)
{
    if (insn->opcode == OP_PICK)
        return (struct stack_effect){insn->operand + 1, insn->operand + 2};
    if (insn->opcode < OP_PICK)
        return (struct stack_effect){0, 1};
    if (insn->opcode < OP_ADD)
        return (struct stack_effect){1, 1};
    if (insn->opcode <= OP_SWAP)
        return (struct stack_effect){2, insn->opcode == OP_SWAP ? 2 : 1};
    return (struct stack_effect){insn->opcode != OP_JUMP, 0};
}

static inline bool operands_fit(const struct condition_insn *insn, uint64_t at, uint64_t length,
                                uint64_t value_size)
{
    const bool sized = insn->size >= 1 && insn->size <= 8;

    switch (insn->opcode) {
    case OP_REGISTER:
        return insn->operand < ARCH_MAX_REGISTERS;
    case OP_OLD:
    case OP_NEW:
        if (insn->operand >= CONDITION_ACCESSED)
            return sized && value_size > CONDITION_VALUE_MAX;
        return sized && insn->operand < value_size && insn->operand + insn->size <= value_size;
    case OP_PICK:
        return insn->operand < CONDITION_STACK_DEPTH;
    case OP_LOAD:
        return sized;
    case OP_SIGN_EXTEND:
    case OP_ZERO_EXTEND:
        return insn->operand >= 1 && insn->operand <= 64;
    case OP_JUMP:
    case OP_JUMP_IF_ZERO:
        return insn->operand > at && insn->operand <= length;
    default:
        return insn->opcode < OP_COUNT;
    }
}

/* Records that the instruction `at` is reached with a stack of `height`, and fails if another path
 * reaches it with a different one. `heights` holds each depth plus one, or 0 if not reached. */
static inline bool arrive(uint8_t *heights, uint64_t at, uint64_t height)
{
    if (!heights[at])
        heights[at] = height;
    return heights[at] == height;
}

/* Finds the first flaw, and leaves the index of its instruction in `*at`. `heights` is `length + 1`
 * zeroed bytes to work in. A condition with no flaw ends within `length` steps. */
static inline enum condition_flaw condition_find_flaw(const struct condition_insn *code,
                                                      uint64_t length, uint64_t value_size,
                                                      uint8_t *heights, uint64_t *at)
{
    heights[0] = 1;
    for (*at = 0; *at < length; ++*at) {
        const struct condition_insn *insn = &code[*at];
        const struct stack_effect effect = effect_of(insn);
        const uint64_t after = heights[*at] - effect.pops + effect.pushes;

        if (!operands_fit(insn, *at, length, value_size))
            return FLAW_MALFORMED;
        if (!heights[*at])
            continue;
        if (heights[*at] <= effect.pops || after > CONDITION_STACK_DEPTH + 1 ||
            (insn->opcode >= OP_JUMP && !arrive(heights, insn->operand, after)) ||
            (insn->opcode != OP_JUMP && !arrive(heights, *at + 1, after)))
            return FLAW_UNBALANCED;
    }
    return length && heights[length] < 2 ? FLAW_NO_RESULT : FLAW_NONE;
}
