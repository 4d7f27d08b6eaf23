/* Semantic analysis: turns each node of a syntax tree into an operand. */
#include "debuginfo/expr/sema.h"

#include <inttypes.h>

#include "debuginfo/expr/arithmetic.h"
#include "debuginfo/expr/cast.h"
#include "debuginfo/expr/container.h"
#include "debuginfo/expr/lookup.h"
#include "debuginfo/expr/strings.h"
#include "debuginfo/operand/dynamic_array.h"

struct error *sema_parse(struct context *context, const char *text, const struct node **root,
                         uint64_t *size)
{
    return parse(context->pool, pool_keep(context->pool, xstrdup(text)),
                 &(struct type_names){lookup_is_type, context}, root, size);
}

struct error *sema_value(struct context *context, const struct node *node, struct operand *operand)
{
    TRY(sema_analyse(context, node, operand));
    return operand_fetch(context, operand);
}

/* A function's static variable has a symbol such as `count.0` or `main.count`. Users copy that from
 * nm, and it parses as a member access. */
static bool find_dotted_symbol(struct context *context, const struct node *node,
                               struct operand *operand)
{
    AUTO_FREE char *text = xasprintf("%.*s", SLICE(node->text));
    struct symbol symbol;

    if (strpbrk(text, " ()[]>:") || !symbols_find_exact(context->scope->space, text, &symbol))
        return false;
    *operand = lookup_symbol(context, &symbol);
    return true;
}

static struct error *analyse_member(struct context *context, const struct node *node,
                                    struct operand *operand)
{
    AUTO(error_free)
    struct error *error = sema_analyse(context, node->left, operand)
                              ?: lookup_member(context, node->token.name, operand);

    return error && find_dotted_symbol(context, node, operand) ? NULL : TAKE(error);
}

static struct error *check_index(const struct operand *array, int64_t index)
{
    const struct type *type = array->type;

    /* Older code declares a flexible array with one element, so any index is allowed there. */
    if (type->count <= 1 || (uint64_t)index < type->count)
        return NULL;
    if (type->rank)
        return error_new(ERROR_INVALID, "index %" PRId64 " of %.*s is outside %" PRId64 ":%" PRId64,
                         (int64_t)(index + (uint64_t)type->first_index), SLICE(array->label),
                         type->first_index, (int64_t)(type->count - 1 + type->first_index));
    return error_new(ERROR_INVALID,
                     "%.*s has %zu elements, so index %" PRId64
                     " is outside it; to go there anyway, write (&%.*s[0])[%" PRId64 "]",
                     SLICE(array->label), type->count, index, SLICE(array->label), index);
}

static struct error *check_rank(const struct node *node, const struct operand *array)
{
    const unsigned rank = array->type->rank;

    if (node->rank && !rank)
        return error_new(ERROR_INVALID,
                         "%.*s is no array of Fortran, and functions cannot be called",
                         SLICE(array->label));
    if (rank && rank != MAX(node->rank, 1))
        return operand_misuse(array, "so write one index for each dimension, as in a(i, j)");
    return NULL;
}

static struct error *analyse_index(struct context *context, const struct node *node,
                                   bool is_bounded, struct operand *operand)
{
    struct operand index;

    TRY(sema_analyse(context, node->left, operand));
    TRY(check_rank(node, operand));
    TRY(sema_value(context, node->right, &index));
    container_open(context, operand);

    const struct type *type = operand->type;
    if (type_is_integer(index.type))
        index.value = ir_apply(context->pool, OP_SUBTRACT, index.value, type->first_index);
    if (type->is_signless && operand->module)
        return operand_misuse(operand, "so it has no elements");
    if (type->kind != TYPE_ARRAY || !type_is_integer(index.type) || !type->target->size) {
        TRY(operand_fetch(context, operand));
        if (operand->type->kind != TYPE_POINTER && index.type->kind != TYPE_POINTER)
            return operand_misuse(operand, "which is no array or pointer");
        if (operand->type->kind == TYPE_POINTER)
            operand->value = ir_followed(context->pool, operand->value, operand->label);
        TRY(dynamic_array_resolve_target(context, operand));
        TRY(arithmetic_binary(context, slice_of("+"), operand, index));
        return operand_follow(context, operand);
    }

    struct member element = {.type = type->target, .size = type->target->size};
    uint64_t number = index.value->insn.operand;
    if (operand->address && !ir_is_constant(index.value)) {
        *operand = operand_part(context, operand, &element);
        operand->address = ir_binary(
            context->pool, OP_ADD, ir_apply(context->pool, OP_MULTIPLY, index.value, element.size),
            operand->address);
        return NULL;
    }
    if (!ir_is_constant(index.value) && context->purpose != FOR_NOW)
        return error_new(ERROR_INVALID, "%.*s is not in memory, so its index has to be a constant",
                         SLICE(operand->label));
    TRY(ir_evaluate(context->scope, index.value, NULL, &number));
    if (is_bounded || !operand->address)
        TRY(check_index(operand, (int64_t)number));
    element.offset = number * element.size;
    *operand = operand_part(context, operand, &element);
    return NULL;
}

static struct error *analyse_address(struct context *context, const struct node *node,
                                     struct operand *operand)
{
    const struct ir_node *address;

    TRY(node->kind == NODE_INDEX ? analyse_index(context, node, false, operand)
                                 : sema_analyse(context, node, operand));
    operand->label = node->text;
    if (operand->bit_size)
        return error_new(ERROR_INVALID, "%.*s is a bit-field, and has no address",
                         SLICE(node->text));
    TRY(operand_address(context, operand, &address));
    struct module *module = operand->module;
    *operand =
        operand_computed(type_pointer_to(context->pool, context->arch, operand->type), address);
    operand->module = module;
    return NULL;
}

static struct error *analyse_unary(struct context *context, const struct node *node,
                                   struct operand *operand)
{
    const char symbol = node->token.text.start[0];

    if (symbol == '&')
        return analyse_address(context, node->left, operand);
    TRY(sema_analyse(context, node->left, operand));
    if (symbol == '*') {
        container_open(context, operand);
        return operand_follow(context, operand);
    }
    TRY(operand_fetch(context, operand));
    return arithmetic_unary(context, symbol, operand);
}

static bool is_string(const struct node *node)
{
    return node->kind == NODE_CONSTANT && node->token.kind == TOKEN_STRING;
}

/* Fortran also writes strings as 'abc', which C takes for a character or a quoted name. */
static bool is_quoted(const struct node *node)
{
    return (node->kind == NODE_CONSTANT || node->kind == NODE_NAME) &&
           node->text.start[0] == '\'' && !node->token.qualifier.length;
}

/* == and !=, which also compare strings. */
static struct error *analyse_equality(struct context *context, const struct node *node,
                                      struct operand *operand)
{
    const bool is_swapped =
        !is_string(node->right) &&
        (is_string(node->left) || (node->left->kind == NODE_CONSTANT && is_quoted(node->left)));
    const struct node *second = is_swapped ? node->left : node->right;
    struct operand other;

    TRY(sema_analyse(context, is_swapped ? node->right : node->left, operand));

    const bool is_fortran = type_is_fortran_string(operand->type);
    if (is_string(second) || (is_fortran && is_quoted(second))) {
        TRY(strings_equal_literal(context, operand, second->token.name));
    } else {
        TRY(sema_analyse(context, second, &other));
        if (!is_fortran && !type_is_fortran_string(other.type)) {
            TRY(operand_fetch(context, operand));
            TRY(operand_fetch(context, &other));
            TRY(cast_to_common_base(context, operand, &other));
            return arithmetic_binary(context, node->token.text, operand, other);
        }
        TRY(strings_equal_fortran(context, operand, &other));
    }
    return arithmetic_unary(context, slice_is(node->token.text, "!=") ? '!' : '+', operand);
}

static struct error *analyse_binary(struct context *context, const struct node *node,
                                    struct operand *operand)
{
    const struct slice symbol = node->token.text;
    const bool is_ordering = slice_is(symbol, "<") || slice_is(symbol, "<=") ||
                             slice_is(symbol, ">") || slice_is(symbol, ">=");
    struct operand right;

    if (slice_is(symbol, "==") || slice_is(symbol, "!="))
        return analyse_equality(context, node, operand);
    TRY(sema_analyse(context, node->left, operand));
    if (is_ordering && type_is_fortran_string(operand->type))
        return operand_misuse(operand, "and strings can only be compared with == or !=");
    TRY(operand_fetch(context, operand));
    TRY(sema_value(context, node->right, &right));
    if (is_ordering)
        TRY(cast_to_common_base(context, operand, &right));
    if (slice_is(symbol, "+") || slice_is(symbol, "-"))
        TRY(dynamic_array_resolve_target(context, operand));
    return arithmetic_binary(context, symbol, operand, right);
}

static struct error *analyse_choice(struct context *context, const struct node *node,
                                    struct operand *operand)
{
    struct operand yes, no;

    TRY(sema_value(context, node->left, operand));
    TRY(sema_value(context, node->right, &yes));
    TRY(sema_value(context, node->third, &no));
    TRY(cast_to_common_base(context, &yes, &no));
    return arithmetic_choose(context, operand, yes, no);
}

static struct error *analyse_sizeof(struct context *context, const struct node *node,
                                    struct operand *operand)
{
    if (node->kind >= NODE_BASIC_TYPE) {
        TRY(lookup_type(context, node, &operand->type));
        operand->size = operand->type->size;
    } else {
        TRY(sema_analyse(context, node, operand));
    }
    if (!operand->size && operand->type->is_incomplete)
        return error_new(ERROR_INVALID, "the size of %.*s is unknown", SLICE(node->text));
    *operand = operand_computed(type_integer(context->arch->word_size, false),
                                ir_constant(context->pool, operand->size));
    return NULL;
}

static struct error *analyse_node(struct context *context, const struct node *node,
                                  struct operand *operand)
{
    switch (node->kind) {
    case NODE_NAME:
        return lookup_name(context, &node->token, operand);
    case NODE_REGISTER:
        return lookup_register(context, node->token.name, operand);
    case NODE_UNARY:
        return analyse_unary(context, node, operand);
    case NODE_BINARY:
        return analyse_binary(context, node, operand);
    case NODE_CHOICE:
        return analyse_choice(context, node, operand);
    case NODE_MEMBER:
        return analyse_member(context, node, operand);
    case NODE_INDEX:
        return analyse_index(context, node, true, operand);
    case NODE_CAST:
        TRY(sema_analyse(context, node->right, operand));
        return cast_apply(context, node, operand);
    case NODE_SIZEOF:
        return analyse_sizeof(context, node->left, operand);
    default:
        if (is_string(node))
            return error_new(ERROR_INVALID, "a string can only be compared, with == or !=");
        *operand = arithmetic_constant(context, &node->token);
        return NULL;
    }
}

struct error *sema_analyse(struct context *context, const struct node *node,
                           struct operand *operand)
{
    TRY(analyse_node(context, node, operand));
    operand->label = node->text;
    return operand_resolve(context, operand);
}
