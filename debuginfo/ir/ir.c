/* Making terms. Bytecode is short, so whatever can be worked out now is. */
#include "debuginfo/ir/ir.h"

#include "arch/condition_operators.h"

/* DWARF can use a term twice, so a short expression can stand for an enormous tree. */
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
    case TERM_SIGNED_TO_DOUBLE:
        return double_bits((double)(int64_t)a);
    case TERM_UNSIGNED_TO_DOUBLE:
        return double_bits((double)a);
    case TERM_DOUBLE_TO_INTEGER:
        return double_to_integer(x);
    case TERM_NARROW_FLOAT:
        return (union {
                   float real;
                   uint32_t bits;
               }){.real = (float)x}
            .bits;
    case TERM_ADD_DOUBLE:
        return double_bits(x + y);
    case TERM_SUBTRACT_DOUBLE:
        return double_bits(x - y);
    case TERM_MULTIPLY_DOUBLE:
        return double_bits(x * y);
    default:
        return double_bits(x / y);
    }
}

bool term_compute(const struct condition_insn *insn, uint64_t a, uint64_t b, uint64_t *result)
{
    if (insn->opcode >= OP_DIVIDE && insn->opcode <= OP_REMAINDER_SIGNED && !b)
        return false;
    if (insn->opcode >= TERM_SIGNED_TO_DOUBLE)
        *result = compute_real(insn->opcode, a, b);
    else
        *result =
            insn->opcode < OP_ADD ? evaluate_unary(insn, a) : evaluate_binary(insn->opcode, a, b);
    return true;
}

static bool is_operator(unsigned opcode)
{
    return (opcode > OP_LOAD && opcode < OP_SWAP) || opcode >= TERM_SIGNED_TO_DOUBLE;
}

/* How many low bits can be set in it. */
static unsigned width(const struct term *term)
{
    const unsigned opcode = term->insn.opcode;

    if (opcode == OP_LOAD || opcode == OP_OLD || opcode == OP_NEW)
        return 8 * term->insn.size;
    if (opcode == OP_NOT || (opcode >= OP_EQUAL && opcode <= OP_LESS_EQUAL_DOUBLE))
        return 1;
    return opcode == OP_ZERO_EXTEND ? term->insn.operand : 64;
}

static bool leaves_unchanged(const struct term *term)
{
    const uint64_t bits = term->insn.operand;
    const bool has_constant = term->b && term_is_constant(term->b);

    switch (term->insn.opcode) {
    case OP_ZERO_EXTEND:
        return width(term->a) <= bits;
    case OP_SIGN_EXTEND:
        return bits == 64 || width(term->a) < bits ||
               (term->a->insn.opcode == OP_SIGN_EXTEND && term->a->insn.operand <= bits);
    case OP_ADD:
    case OP_SUBTRACT:
    case OP_OR:
    case OP_SHIFT_LEFT:
    case OP_SHIFT_RIGHT:
        return has_constant && !term->b->insn.operand;
    case OP_MULTIPLY:
    case OP_DIVIDE_SIGNED:
        return has_constant && term->b->insn.operand == 1;
    case TERM_FOLLOWED: /* as in offsetof */
        return term_is_constant(term->a);
    default:
        return false;
    }
}

/* NULL if there is nothing simpler. */
static const struct term *simplify(UT_array *pool, const struct term *term)
{
    const unsigned opcode = term->insn.opcode;
    const struct term *a = term->a, *b = term->b;
    uint64_t value;

    if (a->insn.opcode == TERM_FAILURE || leaves_unchanged(term))
        return a;
    if (opcode == TERM_CHOICE)
        return !term_is_constant(a) ? NULL : a->insn.operand ? b : term->c;
    if (is_operator(opcode) && term_is_constant(a) && (!b || term_is_constant(b)))
        return term_compute(&term->insn, a->insn.operand, b ? b->insn.operand : 0, &value)
                   ? term_constant(pool, value)
                   : term_failure(pool, "division by zero");
    if (opcode == OP_NOT && a->insn.opcode == OP_NOT && width(a->a) == 1)
        return a->a;
    if ((opcode == OP_ADD || opcode == OP_OR) && term_is_constant(a))
        return term_binary(pool, opcode, b, a);
    if (opcode == OP_ADD && b && term_is_constant(b) && a->insn.opcode == OP_ADD &&
        term_is_constant(a->b))
        return term_apply(pool, OP_ADD, a->a, a->b->insn.operand + b->insn.operand);
    return NULL;
}

const struct term *term_new(UT_array *pool, struct term term)
{
    const struct term *parts[] = {term.a, term.b, term.c};
    const struct term *simpler = term.a ? simplify(pool, &term) : NULL;

    if (simpler)
        return simpler;
    term.weight = 1;
    for (size_t i = 0; i < COUNT_OF(parts) && parts[i]; i++)
        term.weight += parts[i]->weight;
    if (term.weight > MAX_WEIGHT)
        return term_failure(pool, "the expression takes more than %d steps", MAX_WEIGHT);
    return pool_keep(pool, xmemdup(&term, sizeof term));
}

const struct term *term_constant(UT_array *pool, uint64_t value)
{
    return term_new(pool, (struct term){.insn = {OP_CONSTANT, .operand = value}});
}

const struct term *term_leaf(UT_array *pool, unsigned opcode, uint64_t operand, struct slice label)
{
    return term_new(pool, (struct term){{opcode, .operand = operand}, .label = label});
}

const struct term *term_load(UT_array *pool, const struct term *address, unsigned size,
                             struct slice label)
{
    return term_new(pool, (struct term){{OP_LOAD, .size = size}, .a = address, .label = label});
}

const struct term *term_unary(UT_array *pool, unsigned opcode, const struct term *a)
{
    return term_binary(pool, opcode, a, NULL);
}

const struct term *term_binary(UT_array *pool, unsigned opcode, const struct term *a,
                               const struct term *b)
{
    return term_new(pool, (struct term){{.opcode = opcode}, .a = a, .b = b});
}

const struct term *term_apply(UT_array *pool, unsigned opcode, const struct term *a, uint64_t b)
{
    return term_binary(pool, opcode, a, term_constant(pool, b));
}

const struct term *term_extend(UT_array *pool, const struct term *a, unsigned bits, bool is_signed)
{
    return term_new(
        pool,
        (struct term){{is_signed ? OP_SIGN_EXTEND : OP_ZERO_EXTEND, .operand = bits}, .a = a});
}

const struct term *term_choice(UT_array *pool, const struct term *a, const struct term *b,
                               const struct term *c)
{
    return term_new(pool, (struct term){{.opcode = TERM_CHOICE}, .a = a, .b = b, .c = c});
}

const struct term *term_followed(UT_array *pool, const struct term *pointer, struct slice label)
{
    return term_new(pool, (struct term){{.opcode = TERM_FOLLOWED}, .a = pointer, .label = label});
}

const struct term *term_failure(UT_array *pool, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    const char *message = pool_keep(pool, xvasprintf(format, arguments));
    va_end(arguments);
    return term_leaf(pool, TERM_FAILURE, 0, slice_of(message));
}
