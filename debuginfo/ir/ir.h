/* The intermediate representation (IR): a tree that computes one 64-bit word from the target's
 * state. Both C expressions and DWARF locations are translated to it. It is then either evaluated
 * at once or emitted as a condition's bytecode.
 *
 * An integer is sign- or zero-extended according to its type, and a floating-point value is the
 * bits of a double. Nodes never change, and belong to the pool that they were made in. */
#pragma once

#include "arch/condition.h"
#include "debuginfo/syntax/lexer.h"
#include "debuginfo/types/pool.h"

/* A node's opcode is one of the bytecode's, or one of these. */
enum {
    IR_CHOICE = OP_COUNT, /* a ? b : c */
    IR_FOLLOWED,          /* a, which is a pointer that must not be null */
    IR_UNTRACKED,         /* a, but its loads are not listed in an object's `pointers` */
    IR_FAILURE,           /* has no value; `label` says why */
    IR_EXACT, /* b; but where it only matters whether that is 0, the shorter a will do */
    /* The bytecode cannot express the following ones. */
    IR_FP_REGISTER, /* `size` bytes at offset `a` of the DWARF register `operand` */
    IR_ENTRY_VALUE, /* what the DWARF register `operand` held when the function was entered */
    IR_SIGNED_TO_DOUBLE,
    IR_UNSIGNED_TO_DOUBLE,
    IR_DOUBLE_TO_INTEGER,
    IR_NARROW_FLOAT, /* converts the bits of a double to those of a float */
    IR_ADD_DOUBLE,
    IR_SUBTRACT_DOUBLE,
    IR_MULTIPLY_DOUBLE,
    IR_DIVIDE_DOUBLE,
};

struct ir_node {
    struct condition_insn insn;
    const struct ir_node *a, *b, *c;
    struct slice label; /* what the source calls it, for messages */
    unsigned weight;    /* how many nodes an evaluation may visit */
    /* It has a loop over a string written out, and so may be too long for the kernel to run. */
    bool is_unrolled;
};

/* Makes a node, and folds constants. The other constructors are shorthands for this one. */
const struct ir_node *ir_new(UT_array *pool, struct ir_node ir);
const struct ir_node *ir_constant(UT_array *pool, uint64_t value);
const struct ir_node *ir_leaf(UT_array *pool, unsigned opcode, uint64_t operand,
                              struct slice label);
const struct ir_node *ir_load(UT_array *pool, const struct ir_node *address, unsigned size,
                              struct slice label);
const struct ir_node *ir_unary(UT_array *pool, unsigned opcode, const struct ir_node *a);
const struct ir_node *ir_binary(UT_array *pool, unsigned opcode, const struct ir_node *a,
                                const struct ir_node *b);
/* A binary operation whose second operand is a constant. */
const struct ir_node *ir_apply(UT_array *pool, unsigned opcode, const struct ir_node *a,
                               uint64_t b);
const struct ir_node *ir_extend(UT_array *pool, const struct ir_node *a, unsigned bits,
                                bool is_signed);
const struct ir_node *ir_choice(UT_array *pool, const struct ir_node *a, const struct ir_node *b,
                                const struct ir_node *c);
const struct ir_node *ir_followed(UT_array *pool, const struct ir_node *pointer,
                                  struct slice label);
/* Has the value of `then`, but evaluates `first` before, so that --follow watches what that reads.
 */
const struct ir_node *ir_after(UT_array *pool, const struct ir_node *first,
                               const struct ir_node *then);
PRINTF_LIKE(2, 3) const struct ir_node *ir_failure(UT_array *pool, const char *format, ...);

static inline bool ir_is_constant(const struct ir_node *ir)
{
    return ir->insn.opcode == OP_CONSTANT;
}

static inline uint64_t double_bits(double value)
{
    return (union {
               double real;
               uint64_t bits;
           }){.real = value}
        .bits;
}

static inline double bits_double(uint64_t bits)
{
    return (union {
               uint64_t bits;
               double real;
           }){.bits = bits}
        .real;
}

/* Applies an operator to two values. False for a division by zero. */
bool ir_compute(const struct condition_insn *insn, uint64_t a, uint64_t b, uint64_t *result);

/* Replaces the condition's code with that of the tree. Fails if the bytecode cannot express it. */
MUST_USE struct error *ir_emit(const struct ir_node *ir, struct condition *condition);
