/* Semantic analysis: turns each node of a syntax tree into an operand. */
#include "debuginfo/expr/sema.h"

#include <inttypes.h>

#include "debuginfo/expr/arithmetic.h"
#include "debuginfo/expr/call.h"
#include "debuginfo/expr/cast.h"
#include "debuginfo/expr/lookup.h"
#include "debuginfo/expr/macro.h"
#include "debuginfo/expr/special.h"
#include "debuginfo/expr/spelling.h"
#include "debuginfo/expr/strings.h"
#include "debuginfo/library/access.h"
#include "debuginfo/operand/dynamic_array.h"

/* The callback of struct type_names. */
static bool is_fortran_record(void *data, const struct node *node)
{
    struct context *context = data;
    struct operand operand;

    if (!spelling_has_language(context, LANGUAGE_FORTRAN))
        return false;

    AUTO(error_free) struct error *error = sema_analyse(context, node, &operand);
    const struct type *type = error ? &type_void : operand.type;
    if (type->kind == TYPE_POINTER)
        type = type_target(type);

    Dwarf_Die die = type->die;
    return type->kind == TYPE_STRUCT && die.addr && die_language(&die) == LANGUAGE_FORTRAN;
}

struct error *sema_parse(struct context *context, const char *text, const struct node **root,
                         uint64_t *size)
{
    TRY(macros_expand(context, text, &text));
    return parse(context->pool, text,
                 &(struct type_names){lookup_is_type, is_fortran_record, context}, root, size);
}

struct error *sema_fetch(struct context *context, struct operand *operand)
{
    library_unwrap(context, operand);

    const struct library_type *library = library_type_of(operand->type);
    if (!library || library->kind != LIBRARY_POINTER)
        return operand_fetch(context, operand);
    if (library->vendor == VENDOR_RUST) {
        library_take_content(context, operand);
        library_unwrap(context, operand);
        return operand_fetch(context, operand);
    }
    return call_method(context, slice_of("get"), NULL, operand, &(bool){false});
}

struct error *sema_value(struct context *context, const struct node *node, struct operand *operand)
{
    TRY(sema_analyse(context, node, operand));
    return sema_fetch(context, operand);
}

/* A function's static variable has a symbol such as `count.0` or `main.count`. Users copy that from
 * nm, and it parses as a member access. So does every global of Go, which starts with its package.
 */
static bool find_dotted_symbol(struct context *context, const struct node *node,
                               struct operand *operand)
{
    AUTO_FREE char *text = xasprintf("%.*s", SLICE(node->text));
    struct symbol symbol;

    if (strpbrk(text, " ()[]>:"))
        return false;
    if (!symbols_find_exact(context->scope->space, text, &symbol)) {
        if (!spelling_has_language(context, LANGUAGE_GO))
            return false;

        AUTO(error_free) struct error *error = symbols_find(context->scope->space, text, &symbol);
        if (error)
            return false;
    }
    *operand = lookup_symbol(context, &symbol);
    return true;
}

static struct error *analyse_member(struct context *context, const struct node *node,
                                    struct operand *operand)
{
    AUTO(error_free)
    struct error *error = sema_analyse(context, node->left, operand);
    const bool is_function = !error && operand->type->kind == TYPE_FUNCTION;

    error = error ?: lookup_member(context, node->token.name, operand);
    if (!error || find_dotted_symbol(context, node, operand))
        return NULL;
    if (!is_function || !spelling_has_language(context, LANGUAGE_GO))
        return TAKE(error);

    /* In Go's `main.name`, the first word is the package, and not the function main. */
    const struct token whole = {.name = node->text};
    return lookup_global(context, &whole, operand);
}

static struct error *analyse_index(struct context *context, const struct node *node,
                                   bool is_bounded, struct operand *operand)
{
    TRY(sema_analyse(context, node->left, operand));
    return sema_subscript(context, operand, node->right, is_bounded);
}

/* The last subscript is that of the outermost array. */
static struct error *analyse_fortran_element(struct context *context, const struct node *call,
                                             struct operand *operand)
{
    struct operand index;

    if (operand->type->rank != call->argument_count)
        return operand_misuse(operand, "so write one index for each dimension, as in a(i, j)");
    for (size_t i = call->argument_count; i--;) {
        TRY(sema_value(context, call->arguments[i], &index));
        TRY(sema_index(context, operand, index, true));
    }
    return NULL;
}

/* `bound` is as for call_function. */
static struct error *analyse_call(struct context *context, const struct node *call, uint64_t bound,
                                  struct operand *operand)
{
    const struct node *callee = call->left;
    bool is_method = false;

    if (callee->kind == NODE_MEMBER) {
        TRY(sema_analyse(context, callee->left, operand));
        TRY(call_method(context, callee->token.name,
                        call->argument_count ? call->arguments[0] : NULL, operand, &is_method));
        if (is_method)
            return NULL;
        if (!spelling_has_language(context, LANGUAGE_FORTRAN))
            return call_refuse(call);
        TRY(lookup_member(context, callee->token.name, operand));
        operand->label = callee->text;
        TRY(operand_resolve(context, operand));
    } else {
        /* An array of Fortran may have the name of one of our functions. */
        const bool may_be_array = spelling_has_language(context, LANGUAGE_FORTRAN);
        AUTO(error_free)
        struct error *error = may_be_array ? sema_analyse(context, callee, operand) : NULL;

        if (!may_be_array || error || !operand->type->rank) {
            TRY(call_function(context, call, bound, operand));
            return operand->type ? NULL : TAKE(error) ?: call_refuse(call);
        }
    }
    return operand->type->rank ? analyse_fortran_element(context, call, operand)
                               : call_refuse(call);
}

/* gdb's `first@count`: an array that starts with the object `first`. */
static struct error *analyse_repeat(struct context *context, const struct node *node,
                                    struct operand *operand)
{
    struct operand count;
    uint64_t number;

    TRY(sema_analyse(context, node->left, operand));
    TRY(sema_value(context, node->right, &count));
    if (!operand->address || operand->bit_size || !operand->type->size)
        return error_new(ERROR_INVALID,
                         "@ needs an object in memory on its left, such as a[0] or *p");
    if (!type_is_integer(count.type) ||
        (context->purpose != FOR_NOW && !ir_is_constant(count.value)))
        return error_new(ERROR_INVALID, "the count after @ has to be a constant integer");
    TRY(ir_evaluate(context->scope, count.value, NULL, &number));
    operand->type = type_array_of(context->pool, operand->type, number);
    operand->size = operand->type->size;
    if ((int64_t)number <= 0 || !operand->size)
        return error_new(ERROR_INVALID, "%" PRId64 " is no usable count of elements",
                         (int64_t)number);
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

static bool is_call_of(const struct node *node, const char *method)
{
    return node->kind == NODE_CALL && node->left->kind == NODE_MEMBER &&
           slice_is(node->left->token.name, method);
}

/* In Rust, borrowing a RefCell or locking a Mutex gives a guard, and a star then gives the content.
 * Here those methods give the content at once. */
static bool is_guard(const struct node *node)
{
    return is_call_of(node, "borrow") || is_call_of(node, "borrow_mut") ||
           (is_call_of(node, "unwrap") &&
            (is_call_of(node->left->left, "lock") || is_call_of(node->left->left, "read") ||
             is_call_of(node->left->left, "write")));
}

static struct error *dereference(struct context *context, struct operand *operand)
{
    const struct type *outer = operand->type;

    library_unwrap(context, operand);

    const struct library_type *library = library_type_of(operand->type);
    if (library && library->kind <= LIBRARY_VECTOR)
        return library_take_element(context, operand, ir_constant(context->pool, 0));
    if (library && !library_is_container(library)) {
        library_take_content(context, operand);
        return NULL;
    }
    if (operand->type != outer && operand->type->kind != TYPE_POINTER &&
        operand->type->kind != TYPE_ARRAY)
        return NULL;
    return operand_follow(context, operand);
}

static struct error *analyse_unary(struct context *context, const struct node *node,
                                   struct operand *operand)
{
    const char symbol = node->token.text.start[0];

    if (symbol == '&')
        return analyse_address(context, node->left, operand);
    TRY(sema_analyse(context, node->left, operand));
    if (symbol == '*')
        return is_guard(node->left) ? NULL : dereference(context, operand);
    TRY(sema_fetch(context, operand));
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

struct error *sema_string(struct context *context, const struct node *node, struct operand *operand)
{
    if (is_string(node)) {
        *operand = strings_literal(context, node->token.name);
        operand->label = node->text;
        return NULL;
    }
    TRY(sema_analyse(context, node, operand));
    sema_reach_container(context, operand);
    return NULL;
}

/* Analyses one side of a comparison. To compare a string's length with a number, it need not be
 * counted beyond that. */
static struct error *analyse_side(struct context *context, const struct node *node,
                                  const struct node *other, struct operand *operand)
{
    if (node->kind != NODE_CALL || other->kind != NODE_CONSTANT ||
        other->token.kind != TOKEN_INTEGER)
        return sema_analyse(context, node, operand);
    TRY(analyse_call(context, node, MIN(other->token.integer, INT32_MAX) + 1, operand));
    operand->label = node->text;
    return operand_resolve(context, operand);
}

static bool is_library_text(const struct operand *operand)
{
    return library_is_text(library_type_of(operand->type));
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

    TRY(analyse_side(context, is_swapped ? node->right : node->left, second, operand));

    const bool is_fortran = type_is_fortran_string(operand->type);
    if (is_string(second) || (is_fortran && is_quoted(second))) {
        sema_reach_container(context, operand);
        TRY(strings_equal_literal(context, operand, second->token.name));
    } else {
        TRY(analyse_side(context, second, is_swapped ? node->right : node->left, &other));
        if (is_library_text(operand) || is_library_text(&other)) {
            TRY(strings_compare(context, operand, &other, UINT64_MAX, true));
            return arithmetic_binary(
                context, node->token.text, operand,
                operand_computed(operand->type, ir_constant(context->pool, 0)));
        }
        if (!is_fortran && !type_is_fortran_string(other.type)) {
            TRY(sema_fetch(context, operand));
            TRY(sema_fetch(context, &other));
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
    if (slice_is(symbol, "@"))
        return analyse_repeat(context, node, operand);
    TRY(is_ordering ? analyse_side(context, node->left, node->right, operand)
                    : sema_analyse(context, node->left, operand));
    if (is_ordering && type_is_fortran_string(operand->type))
        return operand_misuse(operand, "and strings can only be compared with == or !=");
    TRY(sema_fetch(context, operand));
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
        if (slice_is(node->token.name, "return"))
            return special_return_slot(context, operand);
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
    case NODE_CALL:
        return analyse_call(context, node, UINT64_MAX, operand);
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
