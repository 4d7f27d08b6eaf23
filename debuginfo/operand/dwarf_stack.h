/* The typed stack of a DWARF expression, whose entries are IR. Each function returns false for a
 * malformed expression or a value wider than 64 bits. A NULL type stands for DWARF's generic
 * type. */
#pragma once

#include "debuginfo/operand/operand.h"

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
/* Also false if the value is NULL. */
bool dwarf_stack_push(struct dwarf_stack *stack, const struct ir_node *ir, const struct type *type);
/* Also false if the top entry is not an integer. */
bool dwarf_stack_pop(struct dwarf_stack *stack, struct dwarf_stack_entry *slot);

/* Both change the type of the top entry. Converting keeps its value, and reinterpreting keeps its
 * bits. */
bool dwarf_stack_convert(struct dwarf_stack *stack, const struct type *type);
bool dwarf_stack_reinterpret(struct dwarf_stack *stack, const struct type *type);
/* Runs an operation that rearranges the stack, or does arithmetic, logic or a comparison. False for
 * any other. */
bool dwarf_stack_operate(struct dwarf_stack *stack, const Dwarf_Op *op);
