/* Evaluates IR at once, against the registers and memory of a scope. */
#include <inttypes.h>

#include "debuginfo/operand/entry_value.h"
#include "debuginfo/operand/evaluate.h"

struct error *optimised_out(struct slice label)
{
    return error_new(ERROR_UNAVAILABLE, "%.*s is optimised out here", SLICE(label));
}

size_t scope_fp_register(const struct scope *scope, unsigned column, uint8_t bytes[FP_REGISTER_MAX])
{
    /* In an outer frame they are unknown, since the unwinders do not restore these registers. */
    if (!scope->fp_registers || scope->is_return_address)
        return 0;
    return scope->fp_registers->read(scope->fp_registers, column, bytes);
}

static struct error *read_register(const struct scope *scope, const struct ir_node *ir,
                                   uint64_t *value)
{
    if (!scope->registers)
        return error_new(ERROR_INVALID,
                         "%.*s differs from thread to thread; choose one with --at LOCATION",
                         SLICE(ir->label));
    if (!register_known(scope->registers, (int)ir->insn.operand))
        return optimised_out(ir->label);
    *value = scope->registers->value[ir->insn.operand];
    return NULL;
}

static struct error *read_fp_register(const struct scope *scope, const struct ir_node *ir,
                                      uint64_t offset, uint64_t *value)
{
    uint8_t bytes[FP_REGISTER_MAX];
    const size_t size = scope_fp_register(scope, ir->insn.operand, bytes);

    if (offset > size || ir->insn.size > size - offset)
        return optimised_out(ir->label);
    *value =
        bytes_load(bytes + offset, ir->insn.size, address_space_arch(scope->space)->big_endian);
    return NULL;
}

static void note_pointer(struct object *object, uint64_t address, uint64_t size)
{
    for (size_t i = 0; i < object->pointer_count; i++)
        if (object->pointers[i].address == address && object->pointers[i].size == size)
            return;
    if (object->pointer_count == OBJECT_MAX_POINTERS) {
        object->has_more_pointers = true;
        return;
    }
    object->pointers[object->pointer_count].address = address;
    object->pointers[object->pointer_count++].size = size;
}

static struct error *load(const struct scope *scope, const struct ir_node *ir, uint64_t address,
                          struct object *object, uint64_t *value)
{
    uint8_t bytes[sizeof *value];

    if (!scope->memory || !memory_read(scope->memory, address, bytes, ir->insn.size))
        return error_new(ERROR_UNAVAILABLE, "cannot read %.*s: nothing is mapped at 0x%" PRIx64,
                         SLICE(ir->label), address);
    *value = bytes_load(bytes, ir->insn.size, address_space_arch(scope->space)->big_endian);
    if (object)
        note_pointer(object, address, ir->insn.size);
    return NULL;
}

struct error *ir_evaluate(const struct scope *scope, const struct ir_node *ir,
                          struct object *object, uint64_t *value)
{
    uint64_t a = 0, b = 0;

    if (ir->insn.opcode == IR_UNTRACKED)
        return ir_evaluate(scope, ir->a, NULL, value);
    if (ir->insn.opcode == IR_EXACT)
        return ir_evaluate(scope, ir->b, object, value);
    if (ir->a)
        TRY(ir_evaluate(scope, ir->a, object, &a));
    switch (ir->insn.opcode) {
    case OP_CONSTANT:
        *value = ir->insn.operand;
        return NULL;
    case OP_REGISTER:
        return read_register(scope, ir, value);
    case OP_OLD:
    case OP_NEW:
    case OP_TID:
        return error_new(ERROR_INVALID, "%.*s has a value only at a hit", SLICE(ir->label));
    case OP_LOAD:
        return load(scope, ir, a, object, value);
    case IR_CHOICE:
        return ir_evaluate(scope, a ? ir->b : ir->c, object, value);
    case IR_FOLLOWED:
        *value = a;
        return a ? NULL : error_new(ERROR_UNAVAILABLE, "%.*s is a null pointer", SLICE(ir->label));
    case IR_FAILURE:
        return error_new(ERROR_UNAVAILABLE, "%.*s", SLICE(ir->label));
    case IR_FP_REGISTER:
        return read_fp_register(scope, ir, a, value);
    case IR_ENTRY_VALUE:
        return entry_value(scope, ir->insn.operand, value) ? NULL : optimised_out(ir->label);
    default:
        if (ir->b)
            TRY(ir_evaluate(scope, ir->b, object, &b));
        return ir_compute(&ir->insn, a, b, value)
                   ? NULL
                   : error_new(ERROR_UNAVAILABLE, "division by zero");
    }
}
