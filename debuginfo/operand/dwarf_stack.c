/* Implements the DWARF operations that use only the stack (DWARF 5, 2.5.1). */
#include "debuginfo/operand/dwarf_stack.h"

#include <dwarf.h>

#include "debuginfo/dwarf/operators.h"

unsigned dwarf_stack_bits(const struct dwarf_stack *stack, const struct type *type)
{
    return 8 * (type ? type->size : stack->context->arch->word_size);
}

bool dwarf_stack_push(struct dwarf_stack *stack, const struct ir_node *ir, const struct type *type)
{
    if (!ir || stack->depth == STACK_DEPTH || !dwarf_stack_bits(stack, type) ||
        dwarf_stack_bits(stack, type) > 64)
        return false;
    ir =
        ir_extend(stack->context->pool, ir, dwarf_stack_bits(stack, type), type && type->is_signed);
    stack->slots[stack->depth++] = (struct dwarf_stack_entry){ir, type};
    return true;
}

static bool pop_any(struct dwarf_stack *stack, struct dwarf_stack_entry *slot)
{
    if (!stack->depth)
        return false;
    *slot = stack->slots[--stack->depth];
    return true;
}

bool dwarf_stack_pop(struct dwarf_stack *stack, struct dwarf_stack_entry *slot)
{
    return pop_any(stack, slot) && (!slot->type || type_is_integer(slot->type));
}

static bool is_real(const struct type *type)
{
    return type && type->kind == TYPE_FLOAT && (type->size == 4 || type->size == 8);
}

static bool has_real_on_top(const struct dwarf_stack *stack)
{
    return stack->depth && is_real(stack->slots[stack->depth - 1].type);
}

/* Pops a float as a double. The stack holds a float in its own format, but the IR computes only in
 * doubles. */
static bool pop_real(struct dwarf_stack *stack, struct dwarf_stack_entry *slot)
{
    if (!pop_any(stack, slot) || !is_real(slot->type))
        return false;
    if (slot->type->size == 4)
        slot->ir = ir_unary(stack->context->pool, OP_WIDEN_FLOAT, slot->ir);
    return true;
}

static bool push_real(struct dwarf_stack *stack, const struct ir_node *ir, const struct type *type)
{
    return dwarf_stack_push(
        stack, type->size == 4 ? ir_unary(stack->context->pool, IR_NARROW_FLOAT, ir) : ir, type);
}

static bool pick(struct dwarf_stack *stack, uint64_t below)
{
    return below < stack->depth &&
           dwarf_stack_push(stack, stack->slots[stack->depth - 1 - below].ir,
                            stack->slots[stack->depth - 1 - below].type);
}

/* Moves the top entry under the `count - 1` below it. */
static bool rotate(struct dwarf_stack *stack, size_t count)
{
    if (stack->depth < count)
        return false;
    struct dwarf_stack_entry *first = &stack->slots[stack->depth - count];
    const struct dwarf_stack_entry top = first[count - 1];
    memmove(first + 1, first, (count - 1) * sizeof top);
    *first = top;
    return true;
}

bool dwarf_stack_convert(struct dwarf_stack *stack, const struct type *type)
{
    const bool was_real = has_real_on_top(stack);
    UT_array *pool = stack->context->pool;
    struct dwarf_stack_entry a;

    if (!(was_real ? pop_real(stack, &a) : dwarf_stack_pop(stack, &a)))
        return false;
    const unsigned to_real =
        a.type && a.type->is_signed ? IR_SIGNED_TO_DOUBLE : IR_UNSIGNED_TO_DOUBLE;
    if (is_real(type))
        return push_real(stack, was_real ? a.ir : ir_unary(pool, to_real, a.ir), type);
    return (!type || type_is_integer(type)) &&
           dwarf_stack_push(stack, was_real ? ir_unary(pool, IR_DOUBLE_TO_INTEGER, a.ir) : a.ir,
                            type);
}

bool dwarf_stack_reinterpret(struct dwarf_stack *stack, const struct type *type)
{
    struct dwarf_stack_entry a;

    return pop_any(stack, &a) && dwarf_stack_push(stack, a.ir, type);
}

static bool apply_to_reals(struct dwarf_stack *stack, uint8_t atom)
{
    static const uint8_t opcodes[UINT8_MAX + 1] = {[DW_OP_plus] = IR_ADD_DOUBLE,
                                                   [DW_OP_minus] = IR_SUBTRACT_DOUBLE,
                                                   [DW_OP_mul] = IR_MULTIPLY_DOUBLE,
                                                   [DW_OP_div] = IR_DIVIDE_DOUBLE};
    const uint64_t sign = double_bits(-0.0);
    UT_array *pool = stack->context->pool;
    struct dwarf_stack_entry a, b;

    if (!pop_real(stack, &b))
        return false;
    if (atom == DW_OP_neg)
        return push_real(stack, ir_apply(pool, OP_XOR, b.ir, sign), b.type);
    if (atom == DW_OP_abs)
        return push_real(stack, ir_apply(pool, OP_AND, b.ir, ~sign), b.type);
    return opcodes[atom] && pop_real(stack, &a) &&
           push_real(stack, ir_binary(pool, opcodes[atom], a.ir, b.ir), a.type);
}

static bool apply_unary(struct dwarf_stack *stack, const Dwarf_Op *op)
{
    UT_array *pool = stack->context->pool;
    struct dwarf_stack_entry a;

    if (!dwarf_stack_pop(stack, &a))
        return false;
    const struct ir_node *negated = ir_apply(pool, OP_MULTIPLY, a.ir, -1);
    const struct ir_node *sign =
        ir_apply(pool, OP_SHIFT_RIGHT, a.ir, dwarf_stack_bits(stack, a.type) - 1);
    if (op->atom == DW_OP_abs)
        return dwarf_stack_push(stack, ir_choice(pool, sign, negated, a.ir), a.type);
    if (op->atom == DW_OP_plus_uconst)
        return dwarf_stack_push(stack, ir_apply(pool, OP_ADD, a.ir, op->number), a.type);
    return dwarf_stack_push(
        stack, op->atom == DW_OP_neg ? negated : ir_apply(pool, OP_XOR, a.ir, -1), a.type);
}

static bool apply_binary(struct dwarf_stack *stack, uint8_t atom)
{
    UT_array *pool = stack->context->pool;
    struct dwarf_stack_entry a, b;
    struct dwarf_operator rule;

    if (!dwarf_stack_pop(stack, &b) || !dwarf_stack_pop(stack, &a) ||
        !dwarf_operator_find(atom,
                             !a.type             ? DWARF_GENERIC
                             : a.type->is_signed ? DWARF_SIGNED
                                                 : DWARF_UNSIGNED,
                             &rule))
        return false;
    const struct ir_node *x =
        ir_extend(pool, a.ir, dwarf_stack_bits(stack, a.type), rule.is_signed);
    const struct ir_node *y =
        ir_extend(pool, b.ir, dwarf_stack_bits(stack, b.type), rule.is_signed);
    const struct ir_node *result =
        ir_binary(pool, rule.opcode, rule.swaps ? y : x, rule.swaps ? x : y);
    return dwarf_stack_push(stack, rule.negates ? ir_unary(pool, OP_NOT, result) : result,
                            rule.opcode >= OP_EQUAL ? NULL : a.type);
}

bool dwarf_stack_operate(struct dwarf_stack *stack, const Dwarf_Op *op)
{
    const uint8_t atom = op->atom;

    switch (atom) {
    case DW_OP_dup:
    case DW_OP_over:
    case DW_OP_pick:
        return pick(stack, atom == DW_OP_pick ? op->number : atom == DW_OP_over);
    case DW_OP_drop:
        return pop_any(stack, &(struct dwarf_stack_entry){0});
    case DW_OP_swap:
    case DW_OP_rot:
        return rotate(stack, atom == DW_OP_swap ? 2 : 3);
    case DW_OP_abs:
    case DW_OP_neg:
    case DW_OP_not:
    case DW_OP_plus_uconst:
        return has_real_on_top(stack) ? apply_to_reals(stack, atom) : apply_unary(stack, op);
    default:
        return has_real_on_top(stack) ? apply_to_reals(stack, atom) : apply_binary(stack, atom);
    }
}
