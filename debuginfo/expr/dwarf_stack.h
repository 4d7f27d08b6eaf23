/* The typed stack of a DWARF expression, whose entries are terms. Each function returns false for
 * what is malformed or wider than 64 bits. A NULL type is DWARF's generic one. */
#pragma once

#include "debuginfo/expr/operand.h"

enum { STACK_DEPTH = 32 };

struct slot {
    const struct term *term;
    const struct type *type;
};

struct stack {
    const struct context *context;
    size_t depth;
    struct slot slots[STACK_DEPTH];
};

unsigned stack_bits(const struct stack *stack, const struct type *type);
/* Also false if `term` is NULL. */
bool stack_push(struct stack *stack, const struct term *term, const struct type *type);
/* Only an integer. */
bool stack_pop(struct stack *stack, struct slot *slot);

/* The top entry keeps its value in the one, and its bits in the other. */
bool stack_convert(struct stack *stack, const struct type *type);
bool stack_reinterpret(struct stack *stack, const struct type *type);
/* Shuffling, arithmetic, logic and comparison. False for any other operation. */
bool stack_operate(struct stack *stack, const Dwarf_Op *op);
