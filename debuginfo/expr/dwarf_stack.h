/* The typed stack of a DWARF expression, whose entries are terms. Each function returns false for
 * what is malformed or wider than 64 bits. A NULL type is DWARF's generic one. */
#pragma once

#include "debuginfo/expr/operand.h"

enum { STACK_DEPTH = 32 };

struct dwarf_stack_entry {
    const struct ir_node *ir;
    const struct type *type;
};

struct dwarf_stack {
    const struct context *context;
    size_t depth;
    struct dwarf_stack_entry slots[STACK_DEPTH];
};

unsigned dwarf_stack_bits(const struct dwarf_stack *stack, const struct type *type);
/* Also false if `ir` is NULL. */
bool dwarf_stack_push(struct dwarf_stack *stack, const struct ir_node *ir, const struct type *type);
/* Only an integer. */
bool dwarf_stack_pop(struct dwarf_stack *stack, struct dwarf_stack_entry *slot);

/* The top entry keeps its value in the one, and its bits in the other. */
bool dwarf_stack_convert(struct dwarf_stack *stack, const struct type *type);
bool dwarf_stack_reinterpret(struct dwarf_stack *stack, const struct type *type);
/* Shuffling, arithmetic, logic and comparison. False for any other operation. */
bool dwarf_stack_operate(struct dwarf_stack *stack, const Dwarf_Op *op);
