/* The operations of DWARF 5, 2.5.1, that need nothing but the stack. */
#include "debuginfo/expr/dwarf_stack.h"

#include <dwarf.h>

unsigned stack_bits(const struct stack *stack, const struct type *type)
{
    return 8 * (type ? type->size : stack->context->arch->word_size);
}

bool stack_push(struct stack *stack, const struct term *term, const struct type *type)
{
    if (!term || stack->depth == STACK_DEPTH || !stack_bits(stack, type) ||
        stack_bits(stack, type) > 64)
        return false;
    term =
        term_extend(stack->context->pool, term, stack_bits(stack, type), type && type->is_signed);
    stack->slots[stack->depth++] = (struct slot){term, type};
    return true;
}

static bool pop_any(struct stack *stack, struct slot *slot)
{
    if (!stack->depth)
        return false;
    *slot = stack->slots[--stack->depth];
    return true;
}

bool stack_pop(struct stack *stack, struct slot *slot)
{
    return pop_any(stack, slot) && (!slot->type || type_is_integer(slot->type));
}

static bool is_real(const struct type *type)
{
    return type && type->kind == TYPE_FLOAT && (type->size == 4 || type->size == 8);
}

static bool has_real_on_top(const struct stack *stack)
{
    return stack->depth && is_real(stack->slots[stack->depth - 1].type);
}

/* The stack holds a float's own bits, and terms compute in doubles. */
static bool pop_real(struct stack *stack, struct slot *slot)
{
    if (!pop_any(stack, slot) || !is_real(slot->type))
        return false;
    if (slot->type->size == 4)
        slot->term = term_unary(stack->context->pool, OP_WIDEN_FLOAT, slot->term);
    return true;
}

static bool push_real(struct stack *stack, const struct term *term, const struct type *type)
{
    return stack_push(
        stack, type->size == 4 ? term_unary(stack->context->pool, TERM_NARROW_FLOAT, term) : term,
        type);
}

static bool pick(struct stack *stack, uint64_t below)
{
    return below < stack->depth && stack_push(stack, stack->slots[stack->depth - 1 - below].term,
                                              stack->slots[stack->depth - 1 - below].type);
}

/* Moves the top entry under the `count - 1` below it. */
static bool rotate(struct stack *stack, size_t count)
{
    if (stack->depth < count)
        return false;
    struct slot *first = &stack->slots[stack->depth - count];
    const struct slot top = first[count - 1];
    memmove(first + 1, first, (count - 1) * sizeof top);
    *first = top;
    return true;
}

bool stack_convert(struct stack *stack, const struct type *type)
{
    const bool was_real = has_real_on_top(stack);
    UT_array *pool = stack->context->pool;
    struct slot a;

    if (!(was_real ? pop_real(stack, &a) : stack_pop(stack, &a)))
        return false;
    const unsigned to_real =
        a.type && a.type->is_signed ? TERM_SIGNED_TO_DOUBLE : TERM_UNSIGNED_TO_DOUBLE;
    if (is_real(type))
        return push_real(stack, was_real ? a.term : term_unary(pool, to_real, a.term), type);
    return (!type || type_is_integer(type)) &&
           stack_push(stack, was_real ? term_unary(pool, TERM_DOUBLE_TO_INTEGER, a.term) : a.term,
                      type);
}

bool stack_reinterpret(struct stack *stack, const struct type *type)
{
    struct slot a;

    return pop_any(stack, &a) && stack_push(stack, a.term, type);
}

static bool apply_to_reals(struct stack *stack, uint8_t atom)
{
    static const uint8_t opcodes[UINT8_MAX + 1] = {[DW_OP_plus] = TERM_ADD_DOUBLE,
                                                   [DW_OP_minus] = TERM_SUBTRACT_DOUBLE,
                                                   [DW_OP_mul] = TERM_MULTIPLY_DOUBLE,
                                                   [DW_OP_div] = TERM_DIVIDE_DOUBLE};
    const uint64_t sign = double_bits(-0.0);
    UT_array *pool = stack->context->pool;
    struct slot a, b;

    if (!pop_real(stack, &b))
        return false;
    if (atom == DW_OP_neg)
        return push_real(stack, term_apply(pool, OP_XOR, b.term, sign), b.type);
    if (atom == DW_OP_abs)
        return push_real(stack, term_apply(pool, OP_AND, b.term, ~sign), b.type);
    return opcodes[atom] && pop_real(stack, &a) &&
           push_real(stack, term_binary(pool, opcodes[atom], a.term, b.term), a.type);
}

static bool apply_unary(struct stack *stack, const Dwarf_Op *op)
{
    UT_array *pool = stack->context->pool;
    struct slot a;

    if (!stack_pop(stack, &a))
        return false;
    const struct term *negated = term_apply(pool, OP_MULTIPLY, a.term, -1);
    const struct term *sign =
        term_apply(pool, OP_SHIFT_RIGHT, a.term, stack_bits(stack, a.type) - 1);
    if (op->atom == DW_OP_abs)
        return stack_push(stack, term_choice(pool, sign, negated, a.term), a.type);
    if (op->atom == DW_OP_plus_uconst)
        return stack_push(stack, term_apply(pool, OP_ADD, a.term, op->number), a.type);
    return stack_push(stack, op->atom == DW_OP_neg ? negated : term_apply(pool, OP_XOR, a.term, -1),
                      a.type);
}

static bool apply_binary(struct stack *stack, uint8_t atom)
{
    static const struct {
        uint8_t opcode, signed_opcode;
        bool swaps, negates;
    } rules[UINT8_MAX + 1] = {
        [DW_OP_and] = {OP_AND},
        [DW_OP_or] = {OP_OR},
        [DW_OP_xor] = {OP_XOR},
        [DW_OP_plus] = {OP_ADD},
        [DW_OP_minus] = {OP_SUBTRACT},
        [DW_OP_mul] = {OP_MULTIPLY},
        [DW_OP_div] = {OP_DIVIDE, OP_DIVIDE_SIGNED},
        [DW_OP_mod] = {OP_REMAINDER, OP_REMAINDER_SIGNED},
        [DW_OP_shl] = {OP_SHIFT_LEFT},
        [DW_OP_shr] = {OP_SHIFT_RIGHT},
        [DW_OP_shra] = {OP_SHIFT_RIGHT_SIGNED, OP_SHIFT_RIGHT_SIGNED},
        [DW_OP_eq] = {OP_EQUAL},
        [DW_OP_ne] = {OP_EQUAL, .negates = true},
        [DW_OP_lt] = {OP_LESS, OP_LESS_SIGNED},
        [DW_OP_gt] = {OP_LESS, OP_LESS_SIGNED, .swaps = true},
        [DW_OP_ge] = {OP_LESS, OP_LESS_SIGNED, .negates = true},
        [DW_OP_le] = {OP_LESS, OP_LESS_SIGNED, .swaps = true, .negates = true},
    };
    UT_array *pool = stack->context->pool;
    struct slot a, b;

    if (!rules[atom].opcode || !stack_pop(stack, &b) || !stack_pop(stack, &a))
        return false;
    /* The generic type is signed, except in a remainder. */
    const bool is_signed = rules[atom].signed_opcode &&
                           (atom == DW_OP_shra || (a.type ? a.type->is_signed : atom != DW_OP_mod));
    const struct term *x = term_extend(pool, a.term, stack_bits(stack, a.type), is_signed);
    const struct term *y = term_extend(pool, b.term, stack_bits(stack, b.type), is_signed);
    const unsigned opcode = is_signed ? rules[atom].signed_opcode : rules[atom].opcode;
    const struct term *result =
        rules[atom].swaps ? term_binary(pool, opcode, y, x) : term_binary(pool, opcode, x, y);
    return stack_push(stack, rules[atom].negates ? term_unary(pool, OP_NOT, result) : result,
                      opcode >= OP_EQUAL ? NULL : a.type);
}

bool stack_operate(struct stack *stack, const Dwarf_Op *op)
{
    const uint8_t atom = op->atom;

    switch (atom) {
    case DW_OP_dup:
    case DW_OP_over:
    case DW_OP_pick:
        return pick(stack, atom == DW_OP_pick ? op->number : atom == DW_OP_over);
    case DW_OP_drop:
        return pop_any(stack, &(struct slot){0});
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
