/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Evaluates conditions. The BPF program and the worker both compile this file, so it has no loops,
 * no floating point and no signed division, and the verifier can see that every index is in
 * bounds. */
#pragma once

#include "arch/condition_operators.h"
#include "proto/event.h"

/* Returns the smaller of the two. The compiler cannot move or drop this check, which the BPF
 * verifier has to see. */
ALWAYS_INLINE uint64_t bounded(uint64_t value, uint64_t most)
{
    __asm__ volatile("" : "+r"(value));
    if (value > most)
        value = most;
    __asm__ volatile("" : "+r"(value));
    return value;
}

enum condition_result { CONDITION_FALSE, CONDITION_TRUE, CONDITION_FAILED };

struct evaluation {
    uint64_t stack[CONDITION_STACK_DEPTH];
    uint64_t depth, next, failed;
};

/* Reads the target's memory. */
typedef bool condition_loader(const void *context, uint64_t address, void *buffer, uint32_t size);

/* Returns the number that the first `size` bytes of `word` hold, taken in memory order. */
ALWAYS_INLINE uint64_t leading_bytes(uint64_t word, uint32_t size)
{
    const uint32_t unused = (64 - 8 * size) & 63;

    return __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? word >> unused : word << unused >> unused;
}

ALWAYS_INLINE uint64_t load_value(const union value *value, const struct condition_insn *insn)
{
    uint64_t word;

    __builtin_memcpy(&word, &value->bytes[bounded(insn->operand, VALUE_MAX)], sizeof word);
    return leading_bytes(word, insn->size);
}

ALWAYS_INLINE uint64_t *stack_slot(struct evaluation *run, uint64_t below_top)
{
    return &run->stack[(run->depth - 1 - below_top) % CONDITION_STACK_DEPTH];
}

ALWAYS_INLINE uint64_t evaluate_push(struct evaluation *run, const struct condition_insn *insn,
                                     const struct hit_event *hit)
{
    const uint64_t index = bounded(insn->operand, ARCH_MAX_REGISTERS - 1);

    switch (insn->opcode) {
    case OP_REGISTER:
        run->failed |= !(hit->registers.known >> index & 1);
        return hit->registers.value[index];
    case OP_OLD:
        run->failed |= hit->flags & HIT_NO_OLD;
        return load_value(&hit->old, insn);
    case OP_NEW:
        run->failed |= hit->flags & HIT_NO_NEW;
        return load_value(&hit->new, insn);
    case OP_TID:
        return hit->client_tid ?: hit->tid;
    case OP_PICK:
        return *stack_slot(run, insn->operand);
    default:
        return insn->operand;
    }
}

/* Runs `insn`, which is instruction `run->next` of `length`. Returns false once the condition has
 * ended. */
ALWAYS_INLINE bool evaluation_step(struct evaluation *run, const struct condition_insn *insn,
                                   uint64_t length, const struct hit_event *hit,
                                   condition_loader *load, const void *context)
{
    const uint32_t opcode = insn->opcode;
    uint64_t *top = stack_slot(run, 0), *under = stack_slot(run, 1);
    uint64_t word = 0;

    run->next++;
    if (opcode <= OP_PICK) {
        word = evaluate_push(run, insn, hit);
        run->depth++;
        *stack_slot(run, 0) = word;
    } else if (opcode == OP_LOAD) {
        run->failed |= !load(context, *top, &word, bounded(insn->size, sizeof word));
        *top = leading_bytes(word, insn->size);
    } else if (opcode < OP_ADD) {
        *top = evaluate_unary(insn, *top);
    } else if (opcode >= OP_DIVIDE && opcode <= OP_REMAINDER_SIGNED && !*top) {
        run->failed = true;
    } else if (opcode < OP_SWAP) {
        *under = evaluate_binary(opcode, *under, *top);
        run->depth--;
    } else if (opcode == OP_SWAP) {
        word = *top;
        *top = *under;
        *under = word;
    } else {
        if (opcode == OP_JUMP || (opcode == OP_JUMP_IF_ZERO && !*top))
            run->next = insn->operand;
        run->depth -= opcode != OP_JUMP;
    }
    return !run->failed && run->next < length;
}

ALWAYS_INLINE enum condition_result evaluation_result(struct evaluation *run)
{
    if (run->failed)
        return CONDITION_FAILED;
    return *stack_slot(run, 0) ? CONDITION_TRUE : CONDITION_FALSE;
}
