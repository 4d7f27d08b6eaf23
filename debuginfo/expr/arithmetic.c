/* Implements C's conversions and operators (C17, 6.3 and 6.5) by building IR. */
#include "debuginfo/expr/arithmetic.h"

#include <math.h>

#include "arch/condition_operators.h"
#include "debuginfo/operand/search.h"

#define TYPE_INT type_integer(4, true)

static bool is_float(const struct operand *operand)
{
    return operand->type->kind == TYPE_FLOAT;
}

static bool is_pointer(const struct operand *operand)
{
    return operand->type->kind == TYPE_POINTER;
}

static void set(struct operand *operand, const struct type *type, const struct ir_node *value)
{
    *operand = (struct operand){type, type->size, .label = operand->label,
                                .module = operand->module, .value = value};
}

static const struct type *constant_type(const struct arch *arch, const struct token *token)
{
    const bool is_long_long =
        token->text.length > 2 && (memmem(token->text.start, token->text.length, "ll", 2) ||
                                   memmem(token->text.start, token->text.length, "LL", 2));
    const unsigned least = is_long_long ? 8 : token->is_long ? arch->word_size : 4;

    if (least == 4 && token->integer <= INT32_MAX)
        return type_integer(4, !token->is_unsigned);
    if (least == 4 && token->integer <= UINT32_MAX && (token->is_unsigned || !token->is_decimal))
        return type_integer(4, false);
    return type_integer(8, !token->is_unsigned && token->integer <= INT64_MAX);
}

struct operand arithmetic_constant(const struct context *context, const struct token *token)
{
    UT_array *pool = context->pool;
    const struct type *character = type_char(context->arch);

    if (token->kind == TOKEN_FLOAT)
        return operand_computed(token->is_single ? &type_float : &type_double,
                                ir_constant(pool, double_bits(token->real)));
    if (token->kind == TOKEN_CHARACTER)
        return operand_computed(
            character, ir_extend(pool, ir_constant(pool, token->integer), 8, character->is_signed));
    return operand_computed(constant_type(context->arch, token), ir_constant(pool, token->integer));
}

const struct ir_node *arithmetic_truth(const struct context *context, const struct operand *operand)
{
    UT_array *pool = context->pool;

    return ir_unary(pool, OP_NOT,
                    is_float(operand) ? ir_apply(pool, OP_EQUAL_DOUBLE, operand->value, 0)
                                      : ir_unary(pool, OP_NOT, operand->value));
}

/* Truncates or rounds `value` to `type`. `value` is a double if the type is a float, and otherwise
 * a 64-bit integer. */
static const struct ir_node *fit(UT_array *pool, const struct ir_node *value,
                                 const struct type *type)
{
    if (type->kind != TYPE_FLOAT)
        return ir_extend(pool, value, 8 * type->size, type->is_signed);
    return type->size == 4 ? ir_unary(pool, OP_WIDEN_FLOAT, ir_unary(pool, IR_NARROW_FLOAT, value))
                           : value;
}

struct error *arithmetic_convert(const struct context *context, struct operand *operand,
                                 const struct type *type)
{
    const bool to_float = type->kind == TYPE_FLOAT;
    const struct ir_node *value = operand->value;
    UT_array *pool = context->pool;

    if (type->kind < TYPE_INTEGER || type->kind > TYPE_FLOAT || type->kind == TYPE_REFERENCE ||
        !type->size || type->size > 8 || (to_float && type->size % 4))
        return error_new(ERROR_INVALID,
                         "%.*s can be converted only to a pointer or a number of up to 64 bits; to "
                         "see its bytes as another type, write *(TYPE *)&%.*s",
                         SLICE(operand->label), SLICE(operand->label));
    if (type->kind == TYPE_BOOLEAN)
        value = arithmetic_truth(context, operand);
    else if (to_float && !is_float(operand))
        value = ir_unary(
            pool, operand->type->is_signed ? IR_SIGNED_TO_DOUBLE : IR_UNSIGNED_TO_DOUBLE, value);
    else if (!to_float && is_float(operand))
        value = ir_unary(pool, IR_DOUBLE_TO_INTEGER, value);
    const bool is_exact = is_float(operand) == to_float &&
                          (operand->type->is_signed == type->is_signed
                               ? operand->type->size <= type->size
                               : type->is_signed && operand->type->size < type->size);
    set(operand, type, is_exact ? value : fit(pool, value, type));
    return NULL;
}

static const struct type *promoted(const struct operand *operand)
{
    const struct type *type = operand->type;
    const bool is_enumerator = type->kind == TYPE_ENUM && ir_is_constant(operand->value) &&
                               operand->value->insn.operand <= INT32_MAX;

    if (is_float(operand))
        return type->size == 4 ? &type_float : &type_double;
    if (type->size < 4 || (operand->bit_size && operand->bit_size < 32) || is_enumerator)
        return TYPE_INT;
    return type_integer(type->size == 4 || operand->bit_size == 32 ? 4 : 8, type->is_signed);
}

static const struct type *common_type(const struct operand *left, const struct operand *right)
{
    const struct type *a = promoted(left), *b = promoted(right);

    if (is_float(left) != is_float(right))
        return is_float(left) ? a : b;
    if (a->size != b->size)
        return a->size > b->size ? a : b;
    return a->is_signed ? b : a;
}

static struct error *balance(const struct context *context, struct operand *left,
                             struct operand *right)
{
    const struct type *type = common_type(left, right);

    TRY(arithmetic_convert(context, left, type));
    return arithmetic_convert(context, right, type);
}

struct error *arithmetic_unary(const struct context *context, char symbol, struct operand *operand)
{
    UT_array *pool = context->pool;
    const struct type *type = promoted(operand);
    const struct ir_node *value = operand->value;

    if (symbol == '!') {
        set(operand, TYPE_INT, ir_unary(pool, OP_NOT, arithmetic_truth(context, operand)));
        return NULL;
    }
    if (symbol == '~' && is_float(operand))
        return operand_misuse(operand, "and ~ needs an integer");
    if (symbol == '-' && is_float(operand))
        value = ir_apply(pool, OP_XOR, value, DOUBLE_SIGN);
    else if (symbol != '+')
        value = fit(pool, ir_apply(pool, symbol == '-' ? OP_MULTIPLY : OP_XOR, value, -1), type);
    set(operand, type, value);
    return NULL;
}

/* Bytes of unknown type count as unsigned, unless that would make the comparison pointless, as in
 * `< 0` or `== -1`. */
static void guess_sign(const struct context *context, struct operand *bytes,
                       const struct operand *other, bool asks_if_less)
{
    if (!bytes->type->is_signless || !ir_is_constant(other->value) || !other->type->is_signed)
        return;
    const int64_t constant = other->value->insn.operand;
    if (constant < 0 || (!constant && asks_if_less))
        set(bytes, type_integer(bytes->size <= 4 ? 4 : 8, true),
            ir_extend(context->pool, bytes->value, 8 * bytes->size, true));
}

/* The bytecode cannot convert an integer to a double. To compare an integer with a floating-point
 * constant, the constant is rounded to an integer instead. */
static void round_constant(const struct context *context, const struct operand *integer,
                           struct operand *real, double (*round_to)(double))
{
    if (is_float(integer) || !is_float(real) || !ir_is_constant(real->value))
        return;
    const double value = round_to(bits_double(real->value->insn.operand));
    if (fabs(value) < (real->size == 4 ? 0x1p24 : 0x1p53) &&
        (value >= 0 || integer->type->is_signed || integer->type->size < 8))
        set(real, type_integer(8, true), ir_constant(context->pool, (int64_t)value));
}

/* An integer never equals a constant with a fraction. Both sides are replaced by integers that
 * always differ: a truth value, and 2. */
static void replace_fraction(const struct context *context, struct operand *integer,
                             struct operand *real)
{
    if (is_float(integer) || !is_float(real) || !ir_is_constant(real->value))
        return;
    const double value = bits_double(real->value->insn.operand);
    if (value != floor(value)) {
        set(integer, TYPE_INT, arithmetic_truth(context, integer));
        set(real, TYPE_INT, ir_constant(context->pool, 2));
    }
}

static struct error *compare(const struct context *context, struct slice symbol,
                             struct operand *result, struct operand right)
{
    const bool is_equality = symbol.start[0] == '=' || symbol.start[0] == '!';
    const bool or_equal = !is_equality && symbol.length == 2;
    /* Each ordering is a < b or its negation, with the operands swapped if needed. Floats need
     * their own <=, because of NaN. */
    const bool swaps = (symbol.start[0] == '>') != or_equal && !is_equality;
    struct operand a = swaps ? right : *result, b = swaps ? *result : right;
    UT_array *pool = context->pool;

    guess_sign(context, &a, &b, !is_equality);
    guess_sign(context, &b, &a, false);
    if (is_equality) {
        replace_fraction(context, &a, &b);
        replace_fraction(context, &b, &a);
    }
    round_constant(context, &a, &b, ceil);
    round_constant(context, &b, &a, floor);
    TRY(balance(context, &a, &b));
    if (is_float(&a) && or_equal) {
        set(result, TYPE_INT, ir_binary(pool, OP_LESS_EQUAL_DOUBLE, b.value, a.value));
        return NULL;
    }
    const unsigned less = is_float(&a)        ? OP_LESS_DOUBLE
                          : a.type->is_signed ? OP_LESS_SIGNED
                                              : OP_LESS;
    const struct ir_node *holds = ir_binary(pool,
                                            !is_equality   ? less
                                            : is_float(&a) ? OP_EQUAL_DOUBLE
                                                           : OP_EQUAL,
                                            a.value, b.value);
    set(result, TYPE_INT,
        or_equal || symbol.start[0] == '!' ? ir_unary(pool, OP_NOT, holds) : holds);
    return NULL;
}

static struct error *move_pointer(struct context *context, bool subtracts, struct operand *pointer,
                                  const struct operand *other)
{
    const struct type *target = search_definition(context, type_target(pointer->type));
    const uint64_t step =
        target->kind == TYPE_VOID || target->kind == TYPE_FUNCTION ? 1 : target->size;
    const struct type *difference = type_integer(pointer->size, true);
    UT_array *pool = context->pool;

    if (!step)
        return operand_misuse(pointer, "and the size of what it points to is unknown");
    if (is_float(other) || (is_pointer(other) && !subtracts))
        return operand_misuse(other, "and a pointer moves only by an integer");
    if (is_pointer(other)) {
        set(pointer, difference,
            ir_apply(
                pool, OP_DIVIDE_SIGNED,
                fit(pool, ir_binary(pool, OP_SUBTRACT, pointer->value, other->value), difference),
                step));
        return NULL;
    }
    const struct ir_node *distance =
        ir_apply(pool, OP_MULTIPLY, other->value, subtracts ? -step : step);
    set(pointer, pointer->type,
        fit(pool, ir_binary(pool, OP_ADD, pointer->value, distance), pointer->type));
    return NULL;
}

static struct error *calculate(const struct context *context, char symbol, struct operand *left,
                               struct operand right)
{
    static const struct {
        uint8_t plain, with_sign, real;
    } opcodes[UINT8_MAX + 1] = {
        ['+'] = {OP_ADD, OP_ADD, IR_ADD_DOUBLE},
        ['-'] = {OP_SUBTRACT, OP_SUBTRACT, IR_SUBTRACT_DOUBLE},
        ['*'] = {OP_MULTIPLY, OP_MULTIPLY, IR_MULTIPLY_DOUBLE},
        ['/'] = {OP_DIVIDE, OP_DIVIDE_SIGNED, IR_DIVIDE_DOUBLE},
        ['%'] = {OP_REMAINDER, OP_REMAINDER_SIGNED, 0},
        ['&'] = {OP_AND, OP_AND, 0},
        ['|'] = {OP_OR, OP_OR, 0},
        ['^'] = {OP_XOR, OP_XOR, 0},
        ['<'] = {OP_SHIFT_LEFT, OP_SHIFT_LEFT, 0},
        ['>'] = {OP_SHIFT_RIGHT, OP_SHIFT_RIGHT_SIGNED, 0},
    };
    const __typeof__(*opcodes) *choices = &opcodes[(uint8_t)symbol];

    if (!choices->real && (is_float(left) || is_float(&right)))
        return operand_misuse(is_float(left) ? left : &right, "and this operator needs integers");
    TRY(symbol == '<' || symbol == '>' ? arithmetic_convert(context, left, promoted(left))
                                       : balance(context, left, &right));
    const unsigned opcode = is_float(left)          ? choices->real
                            : left->type->is_signed ? choices->with_sign
                                                    : choices->plain;
    const struct ir_node *value = ir_binary(context->pool, opcode, left->value, right.value);
    set(left, left->type, strchr("&|^>%", symbol) ? value : fit(context->pool, value, left->type));
    return NULL;
}

struct error *arithmetic_binary(struct context *context, struct slice symbol, struct operand *left,
                                struct operand right)
{
    const char first = symbol.start[0];
    const bool is_doubled = symbol.length == 2 && symbol.start[1] == first;

    if (is_doubled && (first == '&' || first == '|')) {
        const struct ir_node *rest = arithmetic_truth(context, &right),
                             *known = ir_constant(context->pool, first == '|');
        const struct ir_node *test = is_float(left) ? arithmetic_truth(context, left) : left->value;

        set(left, TYPE_INT,
            first == '&' ? ir_choice(context->pool, test, rest, known)
                         : ir_choice(context->pool, test, known, rest));
        return NULL;
    }
    if (first == '=' || first == '!' || (strchr("<>", first) && !is_doubled))
        return compare(context, symbol, left, right);
    if (first == '+' && is_pointer(&right) && !is_pointer(left)) {
        const struct operand count = *left;

        *left = right;
        return move_pointer(context, false, left, &count);
    }
    if (strchr("+-", first) && is_pointer(left))
        return move_pointer(context, first == '-', left, &right);
    return calculate(context, first, left, right);
}

struct error *arithmetic_choose(const struct context *context, struct operand *test,
                                struct operand yes, struct operand no)
{
    const struct type *pointer = is_pointer(&yes) ? yes.type : is_pointer(&no) ? no.type : NULL;
    const struct ir_node *holds = is_float(test) ? arithmetic_truth(context, test) : test->value;

    TRY(balance(context, &yes, &no));
    set(test, pointer ?: yes.type, ir_choice(context->pool, holds, yes.value, no.value));
    return NULL;
}
