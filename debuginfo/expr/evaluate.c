/* The value of a term, now. */
#include <inttypes.h>

#include "debuginfo/expr/entry_value.h"
#include "debuginfo/ir/ir.h"

struct error *optimised_out(struct slice label)
{
    return error_new(ERROR_UNAVAILABLE, "%.*s is optimised out here", SLICE(label));
}

size_t scope_wide_register(const struct scope *scope, unsigned column,
                           uint8_t bytes[WIDE_REGISTER_MAX])
{
    /* Nothing says where a call saved them. */
    if (!scope->wide_registers || scope->is_return_address)
        return 0;
    return scope->wide_registers->read(scope->wide_registers, column, bytes);
}

static struct error *read_register(const struct scope *scope, const struct term *term,
                                   uint64_t *value)
{
    if (!scope->registers)
        return error_new(ERROR_INVALID,
                         "%.*s differs from thread to thread; choose one with --at LOCATION",
                         SLICE(term->label));
    if (!register_known(scope->registers, (int)term->insn.operand))
        return optimised_out(term->label);
    *value = scope->registers->value[term->insn.operand];
    return NULL;
}

static struct error *read_wide_register(const struct scope *scope, const struct term *term,
                                        uint64_t offset, uint64_t *value)
{
    uint8_t bytes[WIDE_REGISTER_MAX];
    const size_t size = scope_wide_register(scope, term->insn.operand, bytes);

    if (offset > size || term->insn.size > size - offset)
        return optimised_out(term->label);
    *value = bytes_load(bytes + offset, term->insn.size, space_arch(scope->space)->big_endian);
    return NULL;
}

static void add_to_trail(struct object *trail, uint64_t address, uint64_t size)
{
    for (size_t i = 0; i < trail->pointer_count; i++)
        if (trail->pointers[i].address == address && trail->pointers[i].size == size)
            return;
    if (trail->pointer_count == OBJECT_MAX_POINTERS) {
        trail->has_more_pointers = true;
        return;
    }
    trail->pointers[trail->pointer_count].address = address;
    trail->pointers[trail->pointer_count++].size = size;
}

static struct error *load(const struct scope *scope, const struct term *term, uint64_t address,
                          struct object *trail, uint64_t *value)
{
    uint8_t bytes[sizeof *value];

    if (!scope->memory || !memory_read(scope->memory, address, bytes, term->insn.size))
        return error_new(ERROR_UNAVAILABLE, "cannot read %.*s: nothing is mapped at 0x%" PRIx64,
                         SLICE(term->label), address);
    *value = bytes_load(bytes, term->insn.size, space_arch(scope->space)->big_endian);
    if (trail)
        add_to_trail(trail, address, term->insn.size);
    return NULL;
}

struct error *term_evaluate(const struct scope *scope, const struct term *term,
                            struct object *trail, uint64_t *value)
{
    uint64_t a = 0, b = 0;

    if (term->insn.opcode == TERM_UNTRACKED)
        return term_evaluate(scope, term->a, NULL, value);
    if (term->a)
        TRY(term_evaluate(scope, term->a, trail, &a));
    switch (term->insn.opcode) {
    case OP_CONSTANT:
        *value = term->insn.operand;
        return NULL;
    case OP_REGISTER:
        return read_register(scope, term, value);
    case OP_OLD:
    case OP_NEW:
    case OP_TID:
        return error_new(ERROR_INVALID, "%.*s has a value only at a hit", SLICE(term->label));
    case OP_LOAD:
        return load(scope, term, a, trail, value);
    case TERM_CHOICE:
        return term_evaluate(scope, a ? term->b : term->c, trail, value);
    case TERM_FOLLOWED:
        *value = a;
        return a ? NULL
                 : error_new(ERROR_UNAVAILABLE, "%.*s is a null pointer", SLICE(term->label));
    case TERM_FAILURE:
        return error_new(ERROR_UNAVAILABLE, "%.*s", SLICE(term->label));
    case TERM_WIDE_REGISTER:
        return read_wide_register(scope, term, a, value);
    case TERM_ENTRY_VALUE:
        return entry_value(scope, term->insn.operand, value) ? NULL : optimised_out(term->label);
    default:
        if (term->b)
            TRY(term_evaluate(scope, term->b, trail, &b));
        return term_compute(&term->insn, a, b, value)
                   ? NULL
                   : error_new(ERROR_UNAVAILABLE, "division by zero");
    }
}
