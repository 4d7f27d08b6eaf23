/* Works out which bytes to write, and where, to give a variable a new value. */
#include "debuginfo/expr/cast.h"
#include "debuginfo/expr/sema.h"
#include "debuginfo/inspect/inspection.h"

static struct error *encode_string(const struct operand *target, const struct token *literal,
                                   struct assignment *assignment)
{
    if (target->type->kind != TYPE_ARRAY || target->type->target->size != 1)
        return operand_misuse(target, "and only an array of characters can be given a string");
    const size_t length = lexer_string(literal->name, assignment->bytes);
    if (length > target->size)
        return operand_misuse(target, "which is too short for that string");
    assignment->size = MIN(target->size, ASSIGNMENT_MAX);
    if (type_is_fortran_string(target->type))
        memset(assignment->bytes + length, ' ', assignment->size - length);
    return NULL;
}

static struct error *encode_number(struct context *context, const struct operand *target,
                                   const struct node *root, struct assignment *assignment)
{
    UT_array *pool = context->pool;
    struct operand value, present = *target;
    uint64_t word;

    if (target->type->kind >= TYPE_ARRAY)
        return operand_misuse(target, "so set its members or elements one by one");
    TRY(operand_fetch(context, &present));
    TRY(sema_value(context, root, &value));
    TRY(cast_convert(context, &value, target->type));
    const struct ir_node *bits = target->type->kind == TYPE_FLOAT && target->size == 4
                                     ? ir_unary(pool, IR_NARROW_FLOAT, value.value)
                                     : value.value;
    if (target->bit_size && !target->value) {
        const uint64_t mask = UINT64_MAX >> (64 - target->bit_size) << target->bit_offset;

        bits = ir_binary(
            pool, OP_OR,
            ir_apply(pool, OP_AND, operand_word(context, target, 0, target->size), ~mask),
            ir_apply(pool, OP_AND, ir_apply(pool, OP_SHIFT_LEFT, bits, target->bit_offset), mask));
    }
    TRY(ir_evaluate(context->scope, bits, NULL, &word));
    assignment->size = target->size;
    bytes_store(assignment->bytes, assignment->size, context->arch->big_endian, word);
    return NULL;
}

/* Turns the assignment into one of the whole register, whose other bytes keep their values. */
static struct error *place_in_register(const struct context *context, const struct operand *target,
                                       struct assignment *assignment)
{
    const struct arch *arch = context->arch;
    const struct scope *scope = context->scope;
    uint64_t at = target->offset;
    const struct piece *piece = piece_at(target->pieces, &at);
    int index = target->value && target->value->insn.opcode == OP_REGISTER
                    ? (int)target->value->insn.operand
                    : REGISTER_NONE;
    uint8_t whole[FP_REGISTER_MAX];
    size_t size = arch->word_size;

    if (index < 0 &&
        (!piece || piece->kind != PIECE_REGISTER || assignment->size > piece->size - at))
        return error_new(ERROR_INVALID,
                         "%.*s cannot be changed: it is computed or optimised out here",
                         SLICE(target->label));
    if (scope->is_return_address)
        return error_new(ERROR_INVALID,
                         "%.*s is in a register, which can be changed only in the innermost frame",
                         SLICE(target->label));
    if (index < 0)
        index = arch_register_by_dwarf(arch, piece->column);
    if (index >= 0) {
        bytes_store(whole, size, arch->big_endian, scope->registers->value[index]);
        at += piece && arch->big_endian ? size - piece->size : 0;
    } else {
        size = arch->floats_are_widened && piece->size == 4
                   ? 0
                   : scope_fp_register(scope, piece->column, whole);
    }
    if (at > size || assignment->size > size - at)
        return error_new(ERROR_UNSUPPORTED, "%.*s is in a register that cannot be changed",
                         SLICE(target->label));
    memcpy(whole + at, assignment->bytes, assignment->size);
    memcpy(assignment->bytes, whole, assignment->size = size);
    assignment->kind = index >= 0 ? ASSIGN_REGISTER : ASSIGN_FP_REGISTER;
    assignment->where = index >= 0 ? (unsigned)index : piece->column;
    return NULL;
}

struct error *variable_assign(const struct variable *variable, const char *text,
                              struct assignment *assignment)
{
    struct context *context = &variable->inspection->context;
    const struct operand *target = variable->operand;
    const struct node *root;
    struct object object;

    *assignment = (struct assignment){.kind = ASSIGN_MEMORY};
    TRY(sema_parse(context, text, &root, NULL));
    TRY(root->kind == NODE_CONSTANT && root->token.kind == TOKEN_STRING
            ? encode_string(target, &root->token, assignment)
            : encode_number(context, target, root, assignment));
    if (!target->address)
        return place_in_register(context, target, assignment);
    TRY(variable_object(variable, &object));
    assignment->where = object.address;
    return NULL;
}
