/* Executes copies, additions, loads and stores symbolically. It assumes that the code follows its
 * ABI: neither a callee nor a store through an unknown pointer overwrites a saved register. */
#include "debuginfo/unwind/symbolic.h"

#include <string.h>

struct symbolic_value symbolic_value_plus(struct symbolic_value value, int64_t offset)
{
    if (value.origin == ORIGIN_UNKNOWN ||
        __builtin_add_overflow(value.offsets[value.loads], offset, &value.offsets[value.loads]))
        return symbolic_value_of(ORIGIN_UNKNOWN);
    return value;
}

bool symbolic_value_distance(struct symbolic_value a, struct symbolic_value b, int64_t *distance)
{
    *distance = (int64_t)a.offsets[a.loads] - b.offsets[b.loads];
    return a.origin != ORIGIN_UNKNOWN && a.origin == b.origin && a.loads == b.loads &&
           !memcmp(a.offsets, b.offsets, a.loads * sizeof(a.offsets[0]));
}

bool symbolic_value_equal(struct symbolic_value a, struct symbolic_value b)
{
    int64_t distance;

    return symbolic_value_distance(a, b, &distance) && !distance;
}

void symbolic_begin(struct symbolic_state *state)
{
    for (int i = 0; i < ARCH_MAX_REGISTERS; i++)
        state->registers[i] = symbolic_value_of(i);
    state->slot_count = 0;
    state->sp_at_call = symbolic_value_of(ORIGIN_UNKNOWN);
}

static size_t slot_at(const struct symbolic_state *state, struct symbolic_value address)
{
    size_t i = 0;

    while (i < state->slot_count && !symbolic_value_equal(state->slots[i].address, address))
        i++;
    return i;
}

struct symbolic_value symbolic_load(const struct symbolic_state *state,
                                    struct symbolic_value address)
{
    const size_t slot = slot_at(state, address);

    if (slot < state->slot_count)
        return state->slots[slot].content;
    if (address.origin == ORIGIN_UNKNOWN || address.origin == ORIGIN_CONSTANT ||
        address.loads == SYMBOLIC_MAX_LOADS)
        return symbolic_value_of(ORIGIN_UNKNOWN);
    address.offsets[++address.loads] = 0;
    return address;
}

static void store(struct symbolic_state *state, struct symbolic_value address,
                  struct symbolic_value content)
{
    const size_t slot = slot_at(state, address);
    const bool is_copy = content.origin != ORIGIN_UNKNOWN && content.origin != ORIGIN_CONSTANT;

    if (slot == SYMBOLIC_MAX_SLOTS || address.origin == ORIGIN_UNKNOWN ||
        (slot == state->slot_count && !is_copy))
        return;
    state->slot_count += slot == state->slot_count;
    state->slots[slot].address = address;
    state->slots[slot].content = content;
}

static struct symbolic_value add(const struct symbolic_state *state, struct register_sum sum)
{
    struct symbolic_value base =
        sum.base < 0 ? symbolic_value_of(ORIGIN_CONSTANT) : state->registers[sum.base];
    struct symbolic_value index =
        sum.index < 0 ? symbolic_value_of(ORIGIN_CONSTANT) : state->registers[sum.index];

    if (base.origin == ORIGIN_CONSTANT && index.origin != ORIGIN_CONSTANT && sum.scale == 1 &&
        sum.index_form == INDEX_WHOLE && !sum.narrow)
        return symbolic_value_plus(symbolic_value_plus(index, base.offsets[0]), sum.displacement);
    if (index.origin != ORIGIN_CONSTANT || (sum.narrow && base.origin != ORIGIN_CONSTANT) ||
        (sum.index >= 0 && sum.index_form != INDEX_WHOLE))
        return symbolic_value_of(ORIGIN_UNKNOWN);
    return symbolic_value_plus(symbolic_value_plus(base, (int64_t)index.offsets[0] * sum.scale),
                               sum.displacement);
}

static void run_operand(struct symbolic_state *state, const struct arch *arch,
                        const struct memory_operand *operand, struct symbolic_value *results)
{
    const size_t count = operand->loaded[1] >= 0 || operand->stored[1] >= 0 ? 2 : 1;
    const bool moves_words = operand->size == count * arch->word_size;
    struct symbolic_value address =
        add(state, (struct register_sum){.base = operand->base,
                                         .index = operand->index,
                                         .scale = operand->scale,
                                         .displacement = operand->displacement,
                                         .index_form = operand->index_form,
                                         .narrow = operand->narrow});

    if (operand->segment >= 0 || operand->scattered)
        return;
    for (size_t i = 0; i < count; i++, address = symbolic_value_plus(address, arch->word_size)) {
        if (moves_words && operand->loaded[i] >= 0)
            results[operand->loaded[i]] = symbolic_load(state, address);
        if (operand->writes)
            store(state, address,
                  moves_words && operand->stored[i] >= 0 ? state->registers[operand->stored[i]]
                                                         : symbolic_value_of(ORIGIN_UNKNOWN));
    }
}

void symbolic_call(struct symbolic_state *state, const struct arch *arch)
{
    for (int i = 0; i < arch->register_count; i++)
        if (!arch->registers[i].preserved)
            state->registers[i] = symbolic_value_of(ORIGIN_UNKNOWN);
    state->sp_at_call = state->registers[arch->sp];
}

void symbolic_run(struct symbolic_state *state, const struct arch *arch, const struct insn *insn)
{
    struct symbolic_value results[ARCH_MAX_REGISTERS];

    /* A call to the next instruction is only a way to read the pc, and never returns. */
    if (insn->flow == FLOW_CALL && !(insn->direct && insn->target == insn->address + insn->length))
        return symbolic_call(state, arch);
    for (int i = 0; i < ARCH_MAX_REGISTERS; i++)
        results[i] = insn->writes & REGISTER_BIT(i) ? symbolic_value_of(ORIGIN_UNKNOWN)
                                                    : state->registers[i];
    for (size_t i = 0; i < insn->sum_count; i++)
        results[insn->sums[i].destination] = add(state, insn->sums[i]);
    for (size_t i = 0; i < insn->operand_count; i++)
        run_operand(state, arch, &insn->operands[i], results);
    memcpy(state->registers, results, sizeof(results));
}
