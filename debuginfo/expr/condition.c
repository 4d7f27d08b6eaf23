/* Compiles a condition from text to bytecode. */
#include "debuginfo/expr/arithmetic.h"
#include "debuginfo/expr/expr.h"
#include "debuginfo/expr/sema.h"
#include "debuginfo/library/view.h"

struct error *expr_check_condition(const char *text)
{
    AUTO(array_free) UT_array *pool = pool_new();
    const struct node *root;

    return parse(pool, text, NULL, &root, NULL);
}

struct error *expr_compile_condition(const struct scope *scope, const char *text,
                                     const struct object *watched, uint64_t pc,
                                     struct condition *condition)
{
    AUTO(array_free) UT_array *pool = pool_new();
    struct context context = context_new(scope, pool);
    const struct node *root;
    struct operand operand;
    struct object result;

    context.purpose = watched ? FOR_WATCH : FOR_BREAKPOINT;
    context.watched = watched;
    if (watched && watched->view != VIEW_BYTES) {
        result = view_result(context.arch, watched);
        context.watched = &result;
    }
    if (!watched)
        context.pc = pc;
    TRY(sema_parse(&context, text, &root, NULL));
    TRY(sema_value(&context, root, &operand));
    return ir_emit(operand.type->kind == TYPE_FLOAT ? arithmetic_truth(&context, &operand)
                                                    : operand.value,
                   condition);
}
