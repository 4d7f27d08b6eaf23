/* Finds the addresses of x86's gathers and scatters, and of its bit tests, whose bit number reaches
 * beyond the operand. Intel SDM volume 2 gives each one's operation. */
#include "arch/x86/decode.h"

#ifndef WITHOUT_ZYDIS

#include <elf.h>
#include <string.h>

#include "arch/decoder.h"
#include "arch/description.h"
#include "arch/emulate.h"
#include "arch/x86/xsave.h"
#include "arch/x86/zydis.h"

enum { YMM_SIZE = 32, ZMM_SIZE = 64, MASK_SIZE = 8, AREA_MAX = 4096 };
/* In the opcode of a gather or a scatter. Those from PREFETCHES on access nothing. */
enum { HAS_WIDE_INDEXES = 1, PREFETCHES = 0xc6 };

struct search {
    struct x86_insn x86;
    const struct insn *insn;
    const struct machine_state *state;
    struct elements *result;
};

static size_t offset_of(unsigned component)
{
    return x86_64_description.component_offset(component);
}

/* Only an EVEX instruction shows that the CPU has AVX-512's parts of the area. */
static void copy_vector(const uint8_t *area, bool is_evex, size_t number, uint8_t bytes[ZMM_SIZE])
{
    if (number >= VECTORS) {
        memcpy(bytes, area + offset_of(XSAVE_ZMM_16) + (number - VECTORS) * ZMM_SIZE, ZMM_SIZE);
        return;
    }
    memcpy(bytes, area + LOW_HALVES + number * HALF, HALF);
    memcpy(bytes + HALF, area + HIGH_HALVES + number * HALF, HALF);
    if (is_evex)
        memcpy(bytes + YMM_SIZE, area + offset_of(XSAVE_ZMM_HIGH) + number * YMM_SIZE, YMM_SIZE);
}

/* AVX-512 has a mask register. AVX2 takes the top bit of each element of its third operand. */
static uint16_t read_mask(const struct search *search, const uint8_t *area, bool is_evex)
{
    const size_t size = search->insn->operands[0].size, count = search->result->count;
    uint8_t vector[ZMM_SIZE];
    uint16_t mask = 0;

    if (is_evex) {
        const size_t number = search->x86.info.avx.mask.reg - ZYDIS_REGISTER_K0;

        return bytes_load(area + offset_of(XSAVE_MASKS) + number * MASK_SIZE, MASK_SIZE, false) &
               ((1U << count) - 1);
    }
    copy_vector(area, false, x86_operand_vector(&search->x86, 2), vector);
    for (size_t i = 0; i < count; i++)
        mask |= (vector[(i + 1) * size - 1] >> 7) << i;
    return mask;
}

static bool add_element(const struct search *search, uint64_t offset)
{
    struct memory_operand element = search->insn->operands[0];
    struct elements *result = search->result;

    element.scattered = false;
    element.displacement = (int64_t)(element.displacement + offset);
    return insn_operand_address(search->x86.arch, search->insn, &element, search->state->registers,
                                REGISTERS_BEFORE, &result->addresses[result->count++]);
}

static bool find_indexed(const struct search *search, const ZydisDecodedOperandMem *memory)
{
    const ZydisDecodedInstruction *info = &search->x86.info;
    const struct machine_state *state = search->state;
    const bool is_evex = info->encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX;
    const size_t index_size = info->opcode & HAS_WIDE_INDEXES ? 8 : 4;
    const size_t count =
        info->avx.vector_length / 8 / MAX(index_size, search->insn->operands[0].size);
    const size_t area_size = is_evex ? offset_of(XSAVE_ZMM_16) + (size_t)VECTORS * ZMM_SIZE
                                     : HIGH_HALVES + VECTORS * HALF;
    uint8_t area[AREA_MAX], indexes[ZMM_SIZE];

    if (info->opcode >= PREFETCHES || (is_evex && !offset_of(XSAVE_ZMM_16)) ||
        area_size > sizeof area || !state->read_set(state->thread, NT_X86_XSTATE, area, area_size))
        return false;
    copy_vector(area, is_evex, ZydisRegisterGetId(memory->index), indexes);
    for (size_t i = 0; i < count; i++) {
        const uint64_t index =
            sign_extend(bytes_load(indexes + i * index_size, index_size, false), 8 * index_size);

        if (!add_element(search, index * search->insn->operands[0].scale))
            return false;
    }
    search->result->is_masked = true;
    search->result->pending = read_mask(search, area, is_evex);
    return true;
}

/* The bit number is signed, and the CPU accesses the whole word that holds the bit. */
static bool find_bit(const struct search *search)
{
    const struct registers *registers = search->state->registers;
    const int number = x86_general(&search->x86, search->x86.operands[1].reg.value);
    const int64_t size = search->insn->operands[0].size;

    if (!register_known(registers, number))
        return false;
    search->result->pending = 1;
    return add_element(search,
                       ((int64_t)sign_extend(registers->value[number], 8 * size) >> 3) & -size);
}

bool x86_find_elements(const struct arch *arch, const uint8_t *code, const struct insn *insn,
                       const struct machine_state *state, struct elements *result)
{
    struct search search = {.insn = insn, .state = state, .result = result};
    const ZydisDecodedOperand *operand = search.x86.operands;

    *result = (struct elements){0};
    if (!x86_insn_read(arch, code, insn->length, &search.x86))
        return false;
    while (operand->type != ZYDIS_OPERAND_TYPE_MEMORY)
        operand++;
    if (!x86_has_plain_addressing(&search.x86, &operand->mem))
        return false;
    switch (search.x86.info.mnemonic) {
    case ZYDIS_MNEMONIC_BT:
    case ZYDIS_MNEMONIC_BTC:
    case ZYDIS_MNEMONIC_BTR:
    case ZYDIS_MNEMONIC_BTS:
        return find_bit(&search);
    default:
        return operand->mem.type == ZYDIS_MEMOP_TYPE_VSIB && find_indexed(&search, &operand->mem);
    }
}

#endif
