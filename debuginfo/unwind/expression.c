/* The operations that linkers, compilers and hand-written assembly use in call frame information:
 * for PLT stubs, realigned stacks and signal frames. */
#include "debuginfo/unwind/expression.h"

#include <dwarf.h>

#include "debuginfo/elf/reader.h"

enum { MAX_DEPTH = 16 };

struct evaluation {
    const struct arch *arch;
    const struct registers *registers;
    const struct memory *memory;
    struct reader reader; /* any failure is noted here */
    uint64_t stack[MAX_DEPTH];
    size_t depth;
};

static void push(struct evaluation *state, uint64_t value)
{
    state->reader.failed |= state->depth == MAX_DEPTH;
    if (!state->reader.failed)
        state->stack[state->depth++] = value;
}

static uint64_t pop(struct evaluation *state)
{
    state->reader.failed |= !state->depth;
    return state->depth ? state->stack[--state->depth] : 0;
}

static void push_register(struct evaluation *state, uint64_t column)
{
    const int index = arch_register_by_dwarf(state->arch, column);

    if (register_known(state->registers, index))
        push(state, state->registers->value[index] + reader_sleb(&state->reader));
    else
        state->reader.failed = true;
}

static void dereference(struct evaluation *state, size_t size)
{
    uint8_t bytes[8];

    if (size <= sizeof(bytes) && memory_read(state->memory, pop(state), bytes, size))
        push(state, bytes_load(bytes, size, state->arch->big_endian));
    else
        state->reader.failed = true;
}

static void combine(struct evaluation *state, unsigned operation)
{
    const uint64_t b = pop(state), a = pop(state);

    switch (operation) {
    case DW_OP_plus:
        return push(state, a + b);
    case DW_OP_minus:
        return push(state, a - b);
    case DW_OP_mul:
        return push(state, a * b);
    case DW_OP_and:
        return push(state, a & b);
    case DW_OP_or:
        return push(state, a | b);
    case DW_OP_shl:
        return push(state, b < 64 ? a << b : 0);
    case DW_OP_shr:
        return push(state, b < 64 ? a >> b : 0);
    case DW_OP_ge:
        return push(state, (int64_t)a >= (int64_t)b);
    case DW_OP_lt:
        return push(state, (int64_t)a < (int64_t)b);
    default:
        state->reader.failed = true;
    }
}

static void operate(struct evaluation *state, unsigned operation)
{
    struct reader *reader = &state->reader;

    switch (operation) {
    case DW_OP_lit0 ... DW_OP_lit31:
        return push(state, operation - DW_OP_lit0);
    case DW_OP_const1u ... DW_OP_const8s: { /* unsigned and signed by turns, doubling in size */
        const size_t size = 1U << (operation - DW_OP_const1u) / 2;

        return push(state, operation & 1 ? (uint64_t)reader_signed(reader, size)
                                         : reader_unsigned(reader, size));
    }
    case DW_OP_constu:
    case DW_OP_consts:
        return push(state, reader_leb128(reader, operation == DW_OP_consts));
    case DW_OP_breg0 ... DW_OP_breg31:
        return push_register(state, operation - DW_OP_breg0);
    case DW_OP_bregx:
        return push_register(state, reader_uleb(reader));
    case DW_OP_plus_uconst:
        return push(state, pop(state) + reader_uleb(reader));
    case DW_OP_deref:
        return dereference(state, state->arch->word_size);
    case DW_OP_deref_size:
        return dereference(state, reader_unsigned(reader, 1));
    case DW_OP_drop:
        pop(state);
        return;
    case DW_OP_dup: {
        const uint64_t top = pop(state);

        push(state, top);
        return push(state, top);
    }
    default:
        return combine(state, operation);
    }
}

bool cfi_evaluate(const struct arch *arch, struct span code, const struct registers *registers,
                  const struct memory *memory, const uint64_t *cfa, uint64_t *result)
{
    struct evaluation state = {.arch = arch,
                               .registers = registers,
                               .memory = memory,
                               .reader = reader_of(code, arch->big_endian)};

    if (cfa)
        push(&state, *cfa);
    while (reader_has_more(&state.reader))
        operate(&state, reader_unsigned(&state.reader, 1));
    *result = pop(&state);
    return !state.reader.failed;
}
