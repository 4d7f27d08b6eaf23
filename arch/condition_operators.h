/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Computes the operators of the condition bytecode. The BPF program compiles this too, so it has no
 * loops, no floating point and no signed division. */
#pragma once

#include "arch/condition.h"

#define ALWAYS_INLINE static inline __attribute__((always_inline))

#define DOUBLE_SIGN (UINT64_C(1) << 63)
#define DOUBLE_INFINITY UINT64_C(0x7ff0000000000000)

/* IEEE 754 orders doubles as sign-and-magnitude integers. */
ALWAYS_INLINE uint64_t compare_doubles(uint32_t opcode, uint64_t a, uint64_t b)
{
    const int64_t size_a = a & ~DOUBLE_SIGN, size_b = b & ~DOUBLE_SIGN;
    const int64_t key_a = a & DOUBLE_SIGN ? -size_a : size_a;
    const int64_t key_b = b & DOUBLE_SIGN ? -size_b : size_b;

    if ((uint64_t)size_a > DOUBLE_INFINITY || (uint64_t)size_b > DOUBLE_INFINITY)
        return 0;
    if (opcode == OP_EQUAL_DOUBLE)
        return key_a == key_b;
    return opcode == OP_LESS_DOUBLE ? key_a < key_b : key_a <= key_b;
}

ALWAYS_INLINE uint64_t widen_float(uint64_t bits)
{
    const uint64_t sign = (bits >> 31 & 1) << 63;
    uint64_t exponent = bits >> 23 & 0xff, fraction = bits & 0x7fffff;

    if (exponent == 0xff)
        return sign | DOUBLE_INFINITY | fraction << 29;
    if (exponent == 0) {
        if (!fraction)
            return sign;
        /* A subnormal float is a normal double. Find its top bit, by counting those under it. */
        uint64_t under = fraction | fraction >> 1;
        under |= under >> 2;
        under |= under >> 4;
        under |= under >> 8;
        under |= under >> 16;
        const uint64_t shift = 24 - __builtin_popcountll(under);
        fraction = fraction << shift & 0x7fffff;
        exponent = 1 - shift;
    }
    return sign | (exponent + 1023 - 127) << 52 | fraction << 29;
}

ALWAYS_INLINE uint64_t negate_if(uint64_t value, uint64_t sign_bit_source)
{
    const uint64_t ones = (uint64_t)((int64_t)sign_bit_source >> 63);

    return (value ^ ones) - ones;
}

ALWAYS_INLINE uint64_t evaluate_binary(uint32_t opcode, uint64_t a, uint64_t b)
{
    switch (opcode) {
    case OP_ADD:
        return a + b;
    case OP_SUBTRACT:
        return a - b;
    case OP_MULTIPLY:
        return a * b;
    case OP_DIVIDE:
        return a / b;
    case OP_DIVIDE_SIGNED:
        return negate_if(negate_if(a, a) / negate_if(b, b), a ^ b);
    case OP_REMAINDER:
        return a % b;
    case OP_REMAINDER_SIGNED:
        return negate_if(negate_if(a, a) % negate_if(b, b), a);
    case OP_SHIFT_LEFT:
        return a << (b & 63);
    case OP_SHIFT_RIGHT:
        return a >> (b & 63);
    case OP_SHIFT_RIGHT_SIGNED:
        return (int64_t)a >> (b & 63);
    case OP_AND:
        return a & b;
    case OP_OR:
        return a | b;
    case OP_XOR:
        return a ^ b;
    case OP_EQUAL:
        return a == b;
    case OP_LESS:
        return a < b;
    case OP_LESS_SIGNED:
        return (int64_t)a < (int64_t)b;
    default:
        return compare_doubles(opcode, a, b);
    }
}

ALWAYS_INLINE uint64_t evaluate_unary(const struct condition_insn *insn, uint64_t a)
{
    const uint32_t unused = (64 - insn->operand) & 63;

    switch (insn->opcode) {
    case OP_SIGN_EXTEND:
        return (int64_t)(a << unused) >> unused;
    case OP_ZERO_EXTEND:
        return a << unused >> unused;
    case OP_NOT:
        return !a;
    default:
        return widen_float(a);
    }
}
