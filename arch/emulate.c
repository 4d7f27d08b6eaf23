/* Emulates plain stores of general registers, which need no knowledge of the architecture. */
#include "arch/emulate.h"

#include "arch/decoder.h"

static bool store_registers(const struct arch *arch, const struct insn *insn,
                            struct emulation *result)
{
    const struct memory_operand *operand = &insn->operands[0];
    const struct register_sum *back = &insn->sums[0];
    const size_t count = operand->stored_count, size = count ? result->size / count : 0;
    struct registers *registers = &result->registers;

    /* A misaligned store may trap. */
    if (result->reads || !size || size > arch->word_size || result->address % size)
        return false;
    for (size_t i = 0; i < count; i++)
        bytes_store(result->bytes + i * size, size, arch->big_endian,
                    operand->stored[i] == REGISTER_NONE ? 0 : registers->value[operand->stored[i]]);
    if (!insn->writes)
        return true;
    if (insn->sum_count != 1 || insn->writes != REGISTER_BIT(back->destination) ||
        back->base != back->destination || back->index != REGISTER_NONE)
        return false;
    registers->value[back->destination] += back->displacement;
    return true;
}

bool insn_emulate(const struct arch *arch, const uint8_t *code, const struct insn *insn,
                  const struct machine_state *state, struct emulation *result)
{
    const struct memory_operand *operand = &insn->operands[0];

    if (insn->operand_count != 1 || operand->inexact || operand->stepped ||
        operand->length != REGISTER_NONE || !operand->size || operand->size > EMULATED_MAX ||
        insn->load_reserved || insn->store_conditional ||
        !insn_operand_address(arch, insn, operand, state->registers, REGISTERS_BEFORE,
                              &result->address))
        return false;
    result->size = operand->size;
    result->reads = operand->reads;
    result->writes = operand->writes;
    result->registers = *state->registers;
    result->registers.value[arch->pc] = insn->address + insn->length;
    return arch->emulate ? arch->emulate(arch, code, insn, state, result)
                         : store_registers(arch, insn, result);
}

bool insn_find_elements(const struct arch *arch, const uint8_t *code, const struct insn *insn,
                        const struct machine_state *state, struct elements *result)
{
    return insn->operand_count == 1 && insn->operands[0].scattered && arch->find_elements &&
           arch->find_elements(arch, code, insn, state, result);
}
