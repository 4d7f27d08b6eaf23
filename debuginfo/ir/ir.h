/* Terms: how to compute one 64-bit word from a target's state. C expressions and DWARF locations
 * both become terms, which are then evaluated at once or emitted as a condition's bytecode.
 * An integer is extended as its type says; a floating-point value is the bits of a double. */
#pragma once

#include "debuginfo/expr/expr.h"
#include "debuginfo/syntax/lexer.h"
#include "debuginfo/types/pool.h"

/* A term's operation is one of the bytecode's, or one of these. */
enum {
    TERM_CHOICE = OP_COUNT, /* a ? b : c */
    TERM_FOLLOWED,          /* a, which is a pointer that must not be null */
    TERM_UNTRACKED,         /* a, whose loads are left out of a trail */
    TERM_FAILURE,           /* has no value; `label` says why */
    /* The bytecode has none of what follows. */
    TERM_WIDE_REGISTER, /* `size` bytes at offset `a` of DWARF column `operand` */
    TERM_ENTRY_VALUE,   /* what column `operand` held when the function was entered */
    TERM_SIGNED_TO_DOUBLE,
    TERM_UNSIGNED_TO_DOUBLE,
    TERM_DOUBLE_TO_INTEGER,
    TERM_NARROW_FLOAT, /* the bits of a double, to those of a float */
    TERM_ADD_DOUBLE,
    TERM_SUBTRACT_DOUBLE,
    TERM_MULTIPLY_DOUBLE,
    TERM_DIVIDE_DOUBLE,
};

struct term {
    struct condition_insn insn;
    const struct term *a, *b, *c;
    struct slice label; /* what the source calls it, for messages */
    unsigned weight;    /* how many terms an evaluation may visit */
};

/* Folds what is constant. The other constructors are short for this one. */
const struct term *term_new(UT_array *pool, struct term term);
const struct term *term_constant(UT_array *pool, uint64_t value);
const struct term *term_leaf(UT_array *pool, unsigned opcode, uint64_t operand, struct slice label);
const struct term *term_load(UT_array *pool, const struct term *address, unsigned size,
                             struct slice label);
const struct term *term_unary(UT_array *pool, unsigned opcode, const struct term *a);
const struct term *term_binary(UT_array *pool, unsigned opcode, const struct term *a,
                               const struct term *b);
/* With a constant for `b`. */
const struct term *term_apply(UT_array *pool, unsigned opcode, const struct term *a, uint64_t b);
const struct term *term_extend(UT_array *pool, const struct term *a, unsigned bits, bool is_signed);
const struct term *term_choice(UT_array *pool, const struct term *a, const struct term *b,
                               const struct term *c);
const struct term *term_followed(UT_array *pool, const struct term *pointer, struct slice label);
PRINTF_LIKE(2, 3) const struct term *term_failure(UT_array *pool, const char *format, ...);

static inline bool term_is_constant(const struct term *term)
{
    return term->insn.opcode == OP_CONSTANT;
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

/* What an operator makes of the values of `a` and `b`. False for a division by zero. */
bool term_compute(const struct condition_insn *insn, uint64_t a, uint64_t b, uint64_t *result);

/* Each load is added to `trail->pointers`, unless `trail` is NULL. */
MUST_USE struct error *term_evaluate(const struct scope *scope, const struct term *term,
                                     struct object *trail, uint64_t *value);
MUST_USE struct error *term_emit(const struct term *term, struct condition *condition);

/* ERROR_UNAVAILABLE: "LABEL is optimised out here". */
MUST_USE struct error *optimised_out(struct slice label);
/* A register of the stopped thread that is not a general one. Returns its size, or 0. */
size_t scope_wide_register(const struct scope *scope, unsigned column,
                           uint8_t bytes[WIDE_REGISTER_MAX]);
