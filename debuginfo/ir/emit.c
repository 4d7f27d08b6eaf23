/* Translates IR to the bytecode of a condition. */
#include "debuginfo/ir/ir.h"

static struct error *emit(const struct ir_node *ir, unsigned depth, struct condition *condition);

static struct error *too_large(void)
{
    return error_new(
        ERROR_INVALID,
        "the condition is too large: it may take %d steps and hold %d values at a time",
        CONDITION_KERNEL_LENGTH, CONDITION_STACK_DEPTH);
}

static struct error *append(struct condition *condition, struct condition_insn insn)
{
    if (condition->length == CONDITION_MAX_LENGTH)
        return too_large();
    condition->code[condition->length++] = insn;
    return NULL;
}

static struct error *emit_choice(const struct ir_node *ir, unsigned depth,
                                 struct condition *condition)
{
    TRY(emit(ir->a, depth, condition));
    const size_t test = condition->length;
    TRY(append(condition, (struct condition_insn){.opcode = OP_JUMP_IF_ZERO}));
    TRY(emit(ir->b, depth, condition));
    const size_t skip = condition->length;
    TRY(append(condition, (struct condition_insn){.opcode = OP_JUMP}));
    condition->code[test].operand = condition->length;
    TRY(emit(ir->c, depth, condition));
    condition->code[skip].operand = condition->length;
    return NULL;
}

/* `depth` is how many words are on the stack already. */
static struct error *emit(const struct ir_node *ir, unsigned depth, struct condition *condition)
{
    if (depth == CONDITION_STACK_DEPTH)
        return too_large();
    switch (ir->insn.opcode) {
    case IR_CHOICE:
        return emit_choice(ir, depth, condition);
    case IR_FOLLOWED:
    case IR_UNTRACKED:
        return emit(ir->a, depth, condition);
    case IR_EXACT:
        return emit(ir->b, depth, condition);
    case IR_FAILURE:
        return error_new(ERROR_INVALID, "%.*s", SLICE(ir->label));
    case IR_FP_REGISTER:
        return error_new(
            ERROR_UNSUPPORTED,
            "%.*s is in a floating-point or vector register here, which a condition cannot read",
            SLICE(ir->label));
    case IR_ENTRY_VALUE:
        return error_new(ERROR_UNSUPPORTED, "%.*s is optimised out here", SLICE(ir->label));
    default:
        break;
    }
    if (ir->insn.opcode >= OP_COUNT)
        return error_new(ERROR_UNSUPPORTED,
                         "a condition can compare floating-point values with each other and with "
                         "constants, but cannot compute with them or convert them");
    if (ir->a)
        TRY(emit(ir->a, depth, condition));
    if (ir->b)
        TRY(emit(ir->b, depth + 1, condition));
    return append(condition, ir->insn);
}

struct error *ir_emit(const struct ir_node *ir, struct condition *condition)
{
    condition->length = 0;
    if (ir->insn.opcode == IR_EXACT)
        ir = ir->a;
    TRY(emit(ir, 0, condition));
    return condition->length > CONDITION_KERNEL_LENGTH && !ir->is_unrolled ? too_large() : NULL;
}
