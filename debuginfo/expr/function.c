/* The functions that an expression can use. They are computed here, so they work in a condition. */
#include <math.h>

#include "arch/condition_operators.h"
#include "debuginfo/expr/arithmetic.h"
#include "debuginfo/expr/call.h"
#include "debuginfo/expr/sema.h"
#include "debuginfo/expr/strings.h"

enum function {
    COMPARE_STRINGS,
    COMPARE_BYTES,
    STRING_LENGTH,
    IS_NAN,
    IS_INFINITE,
    IS_FINITE,
    METHOD, /* it is the same as a method of its argument */
};

struct builtin {
    const char *name;
    enum function function;
    size_t arguments;
    bool is_negated;
    const char *method;
};

static const struct builtin builtins[] = {
    {"strcmp", COMPARE_STRINGS, .arguments = 2},
    {"strncmp", COMPARE_STRINGS, .arguments = 3},
    {"$_streq", COMPARE_STRINGS, 2, .is_negated = true},
    {"memcmp", COMPARE_BYTES, .arguments = 3},
    {"$_memeq", COMPARE_BYTES, 3, .is_negated = true},
    {"strlen", STRING_LENGTH, .arguments = 1},
    {"$_strlen", STRING_LENGTH, .arguments = 1},
    {"isnan", IS_NAN, .arguments = 1},
    {"isinf", IS_INFINITE, .arguments = 1},
    {"isfinite", IS_FINITE, .arguments = 1},
    {"len", METHOD, 1, .method = "len"},
    {"cap", METHOD, 1, .method = "capacity"},
    {"Rc::strong_count", METHOD, 1, .method = "use_count"},
    {"Arc::strong_count", METHOD, 1, .method = "use_count"},
};

static const struct builtin *find_builtin(struct slice name)
{
    const int prefix = strlen("std::");

    if (name.length > prefix && !memcmp(name.start, "std::", prefix))
        name = (struct slice){name.start + prefix, name.length - prefix};
    for (size_t i = 0; i < COUNT_OF(builtins); i++)
        if (slice_is(name, builtins[i].name))
            return &builtins[i];
    return NULL;
}

static struct error *read_count(struct context *context, const struct node *node, uint64_t *count)
{
    struct operand operand;

    TRY(sema_value(context, node, &operand));
    if (!type_is_integer(operand.type) ||
        (context->purpose != FOR_NOW && !ir_is_constant(operand.value)))
        return error_new(ERROR_INVALID, "the length %.*s has to be a constant integer",
                         SLICE(node->text));
    return ir_evaluate(context->scope, operand.value, NULL, count);
}

static struct error *compare(struct context *context, const struct node *call,
                             const struct builtin *builtin, struct operand *operand)
{
    struct operand other;
    uint64_t count = UINT64_MAX;

    TRY(sema_string(context, call->arguments[0], operand));
    TRY(sema_string(context, call->arguments[1], &other));
    if (call->argument_count > 2)
        TRY(read_count(context, call->arguments[2], &count));
    TRY(strings_compare(context, operand, &other, count, builtin->function == COMPARE_STRINGS));
    return builtin->is_negated ? arithmetic_unary(context, '!', operand) : NULL;
}

static struct error *classify(struct context *context, const struct node *argument,
                              enum function function, struct operand *operand)
{
    UT_array *pool = context->pool;
    const struct ir_node *infinity = ir_constant(pool, double_bits(INFINITY));

    TRY(sema_value(context, argument, operand));
    if (operand->type->kind != TYPE_FLOAT)
        return operand_misuse(operand, "which is no floating-point number");

    /* Without its sign, a NaN has the highest bits of all doubles, and infinity the next highest.
     */
    const struct ir_node *magnitude = ir_apply(pool, OP_AND, operand->value, ~DOUBLE_SIGN);
    *operand = operand_computed(
        type_integer(4, true),
        function == IS_NAN
            ? ir_binary(pool, OP_LESS, infinity, magnitude)
            : ir_binary(pool, function == IS_FINITE ? OP_LESS : OP_EQUAL, magnitude, infinity));
    return NULL;
}

struct error *call_function(struct context *context, const struct node *call, uint64_t bound,
                            struct operand *operand)
{
    const struct builtin *builtin = find_builtin(call->left->text);
    bool is_method;

    *operand = (struct operand){0};
    if (!builtin)
        return NULL;
    if (call->argument_count != builtin->arguments)
        return error_new(ERROR_INVALID, "%s takes %zu argument%s", builtin->name,
                         builtin->arguments, builtin->arguments == 1 ? "" : "s");
    switch (builtin->function) {
    case COMPARE_STRINGS:
    case COMPARE_BYTES:
        return compare(context, call, builtin, operand);
    case STRING_LENGTH:
        TRY(sema_string(context, call->arguments[0], operand));
        return strings_length(context, operand, bound);
    case METHOD:
        TRY(sema_analyse(context, call->arguments[0], operand));
        TRY(call_method(context, slice_of(builtin->method), NULL, operand, &is_method));
        return is_method ? NULL : operand_misuse(operand, "which is no container or smart pointer");
    default:
        return classify(context, call->arguments[0], builtin->function, operand);
    }
}

struct error *call_refuse(const struct node *call)
{
    return error_new(ERROR_INVALID,
                     "%.*s cannot be called, since debugd runs no code in the program; it computes "
                     "strcmp, strncmp, strlen, memcmp, isnan, isinf and the accessors of standard "
                     "containers by itself",
                     SLICE(call->left->text));
}
