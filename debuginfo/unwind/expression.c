/* Evaluates the DWARF expressions in call frame information, which describe PLT stubs, realigned
 * stacks and signal frames. This can run for every hit, so it computes directly on numbers and
 * allocates nothing, unlike operand/dwarf_location.c, which builds IR. */
#include "debuginfo/unwind/expression.h"

#include <dwarf.h>

#include "arch/condition_operators.h"
#include "debuginfo/dwarf/operators.h"
#include "debuginfo/elf/reader.h"

enum { MAX_DEPTH = 16, MAX_STEPS = 1024 };

struct evaluation {
    const struct arch *arch;
    const struct registers *registers;
    const struct memory *memory;
    struct span code;
    struct reader reader; /* of `code`; any failure is noted here */
    uint64_t stack[MAX_DEPTH];
    size_t depth;
};

static void push(struct evaluation *state, uint64_t value)
{
    const unsigned unused_bits = 64 - 8 * state->arch->word_size;

    state->reader.failed |= state->depth == MAX_DEPTH;
    if (!state->reader.failed)
        state->stack[state->depth++] = value << unused_bits >> unused_bits;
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

static uint64_t pop_signed(struct evaluation *state)
{
    return sign_extend(pop(state), 8 * state->arch->word_size);
}

static void combine(struct evaluation *state, unsigned operation)
{
    struct dwarf_operator rule;

    state->reader.failed |= !dwarf_operator_find(operation, DWARF_GENERIC, &rule);

    const uint64_t b = rule.is_signed ? pop_signed(state) : pop(state);
    const uint64_t a = rule.is_signed ? pop_signed(state) : pop(state);
    state->reader.failed |= !b && (operation == DW_OP_div || operation == DW_OP_mod);
    if (state->reader.failed)
        return;
    const uint64_t result = evaluate_binary(rule.opcode, rule.swaps ? b : a, rule.swaps ? a : b);
    push(state, rule.negates ? !result : result);
}

/* Pushes a copy of the entry that is `below` places under the top. */
static void pick(struct evaluation *state, size_t below)
{
    state->reader.failed |= below >= state->depth;
    if (!state->reader.failed)
        push(state, state->stack[state->depth - 1 - below]);
}

/* Moves the top entry under the `count - 1` below it. */
static void rotate(struct evaluation *state, size_t count)
{
    state->reader.failed |= state->depth < count;
    if (state->reader.failed)
        return;
    uint64_t *first = &state->stack[state->depth - count];
    const uint64_t top = first[count - 1];
    memmove(first + 1, first, (count - 1) * sizeof top);
    *first = top;
}

static void branch(struct evaluation *state, bool is_taken)
{
    struct reader *reader = &state->reader;
    const int64_t distance = reader_signed(reader, 2);
    const uint64_t target = (reader->at - state->code.bytes) + (is_taken ? distance : 0);

    reader->at = state->code.bytes;
    reader_take(reader, target);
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
    case DW_OP_dup:
    case DW_OP_over:
        return pick(state, operation == DW_OP_over);
    case DW_OP_pick:
        return pick(state, reader_unsigned(reader, 1));
    case DW_OP_swap:
    case DW_OP_rot:
        return rotate(state, operation == DW_OP_swap ? 2 : 3);
    case DW_OP_not:
        return push(state, ~pop(state));
    case DW_OP_neg:
    case DW_OP_abs: {
        const uint64_t value = pop_signed(state);

        return push(state, operation == DW_OP_neg || (int64_t)value < 0 ? -value : value);
    }
    case DW_OP_skip:
    case DW_OP_bra:
        return branch(state, operation == DW_OP_skip || pop(state));
    case DW_OP_nop:
        return;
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
                               .code = code,
                               .reader = reader_of(code, arch->big_endian)};

    if (cfa)
        push(&state, *cfa);
    for (int steps = 0; reader_has_more(&state.reader) && steps < MAX_STEPS; steps++)
        operate(&state, reader_unsigned(&state.reader, 1));
    *result = pop(&state);
    return !state.reader.failed && !reader_has_more(&state.reader);
}
