/* Computes the addresses that a decoded instruction uses, given the registers. */
#include "arch/decoder.h"
#include "arch/insn_builder.h"

/* An instruction, and the registers from before or after it. */
struct state {
    const struct arch *arch;
    const struct insn *insn;
    const struct registers *registers;
    enum register_moment moment;
};

static bool current_value(const struct registers *registers, int index, uint64_t *value)
{
    const bool known = register_known(registers, index);

    *value = known ? registers->value[index] : 0;
    return known || index == REGISTER_NONE;
}

static uint64_t scaled(uint64_t value, enum index_form form, unsigned scale)
{
    if (form == INDEX_U8)
        value = (uint8_t)value;
    else if (form == INDEX_U32)
        value = (uint32_t)value;
    else if (form == INDEX_S32)
        value = sign_extend(value, 32);
    return value * scale;
}

/* Recovers a sum's base register from its result. */
static bool undo_sum(const struct state *state, const struct register_sum *sum, uint64_t *base)
{
    uint64_t result, index;

    if (sum->narrow || (state->insn->writes & register_mask(sum->index)) ||
        !current_value(state->registers, sum->destination, &result) ||
        !current_value(state->registers, sum->index, &index))
        return false;
    *base = result - scaled(index, sum->index_form, sum->scale) - sum->displacement;
    return true;
}

static bool earlier_value(const struct state *state, int index, uint64_t *value)
{
    const struct insn *insn = state->insn;

    if (state->moment == REGISTERS_BEFORE || !(insn->writes & register_mask(index)))
        return current_value(state->registers, index, value);
    for (size_t i = 0; i < insn->sum_count; i++)
        if (insn->sums[i].base == index && undo_sum(state, &insn->sums[i], value))
            return true;
    return false;
}

static bool is_descending(const struct arch *arch, const struct registers *registers,
                          bool *descending)
{
    uint64_t flags;
    const bool known = current_value(registers, arch->descending.index, &flags);

    *descending = flags & arch->descending.mask;
    return known;
}

static bool earlier_base(const struct state *state, const struct memory_operand *operand,
                         uint64_t *base)
{
    bool descending;

    if (!operand->stepped || state->moment == REGISTERS_BEFORE)
        return earlier_value(state, operand->base, base);
    if (!current_value(state->registers, operand->base, base) ||
        !is_descending(state->arch, state->registers, &descending))
        return false;
    *base = descending ? *base + operand->size : *base - operand->size;
    return true;
}

bool insn_operand_address(const struct arch *arch, const struct insn *insn,
                          const struct memory_operand *operand, const struct registers *registers,
                          enum register_moment moment, uint64_t *address)
{
    const struct state state = {arch, insn, registers, moment};
    uint64_t segment, base, index, length;

    if (operand->scattered || !earlier_value(&state, operand->segment, &segment) ||
        !earlier_base(&state, operand, &base) || !earlier_value(&state, operand->index, &index))
        return false;

    uint64_t sum =
        base + scaled(index, operand->index_form, operand->scale) + operand->displacement;
    if (operand->displacement_per_length) {
        if (!current_value(registers, operand->length, &length))
            return false;
        sum += length * operand->displacement_per_length;
    }
    if (operand->narrow)
        sum = (uint32_t)sum;
    if (operand->aligned)
        sum -= sum % operand->size;
    *address = arch_plain_address(arch, segment + sum);
    return true;
}

uint32_t insn_operand_size(const struct memory_operand *operand, const struct registers *registers)
{
    if (!register_known(registers, operand->length))
        return operand->size;
    return MIN(operand->size, registers->value[operand->length] * operand->size_per_length);
}

bool insn_operand_mask(const struct memory_operand *operand, const struct insn *previous,
                       const struct registers *registers, uint64_t *mask)
{
    if (!operand->mask || previous->mask_move.mask != operand->mask || !previous->mask_move.bits ||
        !current_value(registers, previous->mask_move.source, mask))
        return false;
    *mask &= UINT64_MAX >> (64 - previous->mask_move.bits);
    return true;
}

bool insn_stepped_range(const struct arch *arch, const struct insn *insn,
                        const struct memory_operand *operand, const struct registers *before,
                        const struct registers *after, uint64_t *address, uint64_t *size)
{
    uint64_t first, next;
    bool descending;

    if (!insn_operand_address(arch, insn, operand, before, REGISTERS_BEFORE, &first) ||
        !insn_operand_address(arch, insn, operand, after, REGISTERS_BEFORE, &next) ||
        !is_descending(arch, before, &descending))
        return false;
    *address = descending ? next + operand->size : first;
    *size = descending ? first - next : next - first;
    return true;
}

static bool read_destination(const struct arch *arch, const struct insn *insn,
                             const struct registers *registers, const struct memory *memory,
                             uint64_t *destination)
{
    const struct memory_operand *operand = &insn->operands[0];
    uint8_t word[sizeof(uint64_t)];
    uint64_t address;

    /* Any other size is a far transfer, which changes the segment too. */
    if (!insn->operand_count || !operand->reads || operand->size != arch->word_size ||
        !insn_operand_address(arch, insn, operand, registers, REGISTERS_BEFORE, &address) ||
        !memory_read(memory, address, word, arch->word_size))
        return false;
    *destination = bytes_load(word, arch->word_size, arch->big_endian);
    return true;
}

bool insn_destination(const struct arch *arch, const struct insn *insn,
                      const struct registers *registers, const struct memory *memory,
                      uint64_t *destination)
{
    uint64_t base;

    if (!insn->direct && insn->target_register == REGISTER_NONE)
        return read_destination(arch, insn, registers, memory, destination);
    if (!current_value(registers, insn->target_register, &base))
        return false;
    *destination =
        arch_plain_address(arch, base + insn->target) & ~(uint64_t)arch->ignored_target_bits;
    return true;
}

bool insn_next_pc(const struct arch *arch, const struct insn *insn,
                  const struct registers *registers, const struct memory *memory,
                  bool (*is_taken)(uint32_t condition, const struct registers *registers),
                  uint64_t *next)
{
    if (insn->flow == FLOW_BRANCH) {
        if (insn->reads & ~registers->known)
            return false;
        if (!is_taken(insn->condition, registers)) {
            *next = insn->address + insn->length;
            return true;
        }
    }
    return insn_destination(arch, insn, registers, memory, next);
}
