/* Builds IR nodes. A condition's bytecode must be short, so they are simplified as they are
 * built. */
#include "debuginfo/ir/ir.h"

#include "arch/condition_operators.h"

/* DWARF can use a value twice, so a short expression can stand for an enormous tree. */
enum { MAX_WEIGHT = 4 * EXPR_MAX_LENGTH };

static uint64_t double_to_integer(double value)
{
    if (value >= 0)
        return value < 0x1p64 ? (uint64_t)value : UINT64_MAX;
    return value > -0x1p63 ? (int64_t)value : INT64_MIN;
}

static uint64_t compute_real(unsigned opcode, uint64_t a, uint64_t b)
{
    const double x = bits_double(a), y = bits_double(b);

    switch (opcode) {
    case IR_SIGNED_TO_DOUBLE:
        return double_bits((double)(int64_t)a);
    case IR_UNSIGNED_TO_DOUBLE:
        return double_bits((double)a);
    case IR_DOUBLE_TO_INTEGER:
        return double_to_integer(x);
    case IR_NARROW_FLOAT:
        return (union {
                   float real;
                   uint32_t bits;
               }){.real = (float)x}
            .bits;
    case IR_ADD_DOUBLE:
        return double_bits(x + y);
    case IR_SUBTRACT_DOUBLE:
        return double_bits(x - y);
    case IR_MULTIPLY_DOUBLE:
        return double_bits(x * y);
    default:
        return double_bits(x / y);
    }
}

bool ir_compute(const struct condition_insn *insn, uint64_t a, uint64_t b, uint64_t *result)
{
    if (insn->opcode >= OP_DIVIDE && insn->opcode <= OP_REMAINDER_SIGNED && !b)
        return false;
    if (insn->opcode >= IR_SIGNED_TO_DOUBLE)
        *result = compute_real(insn->opcode, a, b);
    else
        *result =
            insn->opcode < OP_ADD ? evaluate_unary(insn, a) : evaluate_binary(insn->opcode, a, b);
    return true;
}

static bool is_operator(unsigned opcode)
{
    return (opcode > OP_LOAD && opcode < OP_SWAP) || opcode >= IR_SIGNED_TO_DOUBLE;
}

/* An upper bound on the number of significant bits in the value. */
static unsigned width(const struct ir_node *ir)
{
    const unsigned opcode = ir->insn.opcode;

    if (opcode == OP_LOAD || opcode == OP_OLD || opcode == OP_NEW)
        return 8 * ir->insn.size;
    if (opcode == OP_NOT || (opcode >= OP_EQUAL && opcode <= OP_LESS_EQUAL_DOUBLE))
        return 1;
    return opcode == OP_ZERO_EXTEND ? ir->insn.operand : 64;
}

static bool leaves_unchanged(const struct ir_node *ir)
{
    const uint64_t bits = ir->insn.operand;
    const bool has_constant = ir->b && ir_is_constant(ir->b);

    switch (ir->insn.opcode) {
    case OP_ZERO_EXTEND:
        return width(ir->a) <= bits;
    case OP_SIGN_EXTEND:
        return bits == 64 || width(ir->a) < bits ||
               (ir->a->insn.opcode == OP_SIGN_EXTEND && ir->a->insn.operand <= bits);
    case OP_ADD:
    case OP_SUBTRACT:
    case OP_OR:
    case OP_SHIFT_LEFT:
    case OP_SHIFT_RIGHT:
        return has_constant && !ir->b->insn.operand;
    case OP_MULTIPLY:
    case OP_DIVIDE_SIGNED:
        return has_constant && ir->b->insn.operand == 1;
    case IR_FOLLOWED: /* a constant null pointer is allowed, as in offsetof */
        return ir_is_constant(ir->a);
    default:
        return false;
    }
}

/* Returns a simpler node with the same value, or NULL if there is none. */
static const struct ir_node *simplify(UT_array *pool, const struct ir_node *ir)
{
    const unsigned opcode = ir->insn.opcode;
    const struct ir_node *a = ir->a, *b = ir->b;
    uint64_t value;

    if (a->insn.opcode == IR_FAILURE || leaves_unchanged(ir))
        return a;
    if (opcode == OP_EQUAL && b->insn.opcode == IR_EXACT && ir_is_constant(a))
        return ir_binary(pool, opcode, b, a);
    if (a->insn.opcode == IR_EXACT &&
        (opcode == OP_NOT || opcode == IR_CHOICE ||
         (opcode == OP_EQUAL && ir_is_constant(b) && !b->insn.operand)))
        return ir_new(pool, (struct ir_node){ir->insn, a->a, b, .c = ir->c});
    if (opcode == IR_CHOICE)
        return !ir_is_constant(a) ? NULL : a->insn.operand ? b : ir->c;
    if (is_operator(opcode) && ir_is_constant(a) && (!b || ir_is_constant(b)))
        return ir_compute(&ir->insn, a->insn.operand, b ? b->insn.operand : 0, &value)
                   ? ir_constant(pool, value)
                   : ir_failure(pool, "division by zero");
    if (opcode == OP_NOT && a->insn.opcode == OP_NOT && width(a->a) == 1)
        return a->a;
    if ((opcode == OP_ADD || opcode == OP_OR) && ir_is_constant(a))
        return ir_binary(pool, opcode, b, a);
    if (opcode == OP_ADD && b && ir_is_constant(b) && a->insn.opcode == OP_ADD &&
        ir_is_constant(a->b))
        return ir_apply(pool, OP_ADD, a->a, a->b->insn.operand + b->insn.operand);
    return NULL;
}

const struct ir_node *ir_new(UT_array *pool, struct ir_node ir)
{
    const struct ir_node *parts[] = {ir.a, ir.b, ir.c};
    const struct ir_node *simpler = ir.a ? simplify(pool, &ir) : NULL;

    if (simpler)
        return simpler;
    ir.weight = 1;
    for (size_t i = 0; i < COUNT_OF(parts) && parts[i]; i++) {
        ir.weight += parts[i]->weight;
        ir.is_unrolled |= parts[i]->is_unrolled;
    }
    if (ir.weight > MAX_WEIGHT)
        return ir_failure(pool, "the expression takes more than %d steps", MAX_WEIGHT);
    return pool_keep(pool, xmemdup(&ir, sizeof ir));
}

const struct ir_node *ir_constant(UT_array *pool, uint64_t value)
{
    return ir_new(pool, (struct ir_node){.insn = {OP_CONSTANT, .operand = value}});
}

const struct ir_node *ir_leaf(UT_array *pool, unsigned opcode, uint64_t operand, struct slice label)
{
    return ir_new(pool, (struct ir_node){{opcode, .operand = operand}, .label = label});
}

const struct ir_node *ir_load(UT_array *pool, const struct ir_node *address, unsigned size,
                              struct slice label)
{
    return ir_new(pool, (struct ir_node){{OP_LOAD, .size = size}, .a = address, .label = label});
}

const struct ir_node *ir_unary(UT_array *pool, unsigned opcode, const struct ir_node *a)
{
    return ir_binary(pool, opcode, a, NULL);
}

const struct ir_node *ir_binary(UT_array *pool, unsigned opcode, const struct ir_node *a,
                                const struct ir_node *b)
{
    return ir_new(pool, (struct ir_node){{.opcode = opcode}, .a = a, .b = b});
}

const struct ir_node *ir_apply(UT_array *pool, unsigned opcode, const struct ir_node *a, uint64_t b)
{
    return ir_binary(pool, opcode, a, ir_constant(pool, b));
}

const struct ir_node *ir_extend(UT_array *pool, const struct ir_node *a, unsigned bits,
                                bool is_signed)
{
    return ir_new(
        pool,
        (struct ir_node){{is_signed ? OP_SIGN_EXTEND : OP_ZERO_EXTEND, .operand = bits}, .a = a});
}

const struct ir_node *ir_choice(UT_array *pool, const struct ir_node *a, const struct ir_node *b,
                                const struct ir_node *c)
{
    return ir_new(pool, (struct ir_node){{.opcode = IR_CHOICE}, .a = a, .b = b, .c = c});
}

const struct ir_node *ir_followed(UT_array *pool, const struct ir_node *pointer, struct slice label)
{
    return ir_new(pool, (struct ir_node){{.opcode = IR_FOLLOWED}, .a = pointer, .label = label});
}

const struct ir_node *ir_after(UT_array *pool, const struct ir_node *first,
                               const struct ir_node *then)
{
    return ir_binary(pool, OP_ADD, ir_apply(pool, OP_AND, first, 0), then);
}

const struct ir_node *ir_failure(UT_array *pool, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    const char *message = pool_keep(pool, xvasprintf(format, arguments));
    va_end(arguments);
    return ir_leaf(pool, IR_FAILURE, 0, slice_of(message));
}
