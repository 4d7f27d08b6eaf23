/* Decodes and encodes x86-64 instructions for the inline engine, with Zydis. */
#include "arch/x86/inline/instruction.h"

#ifndef WITHOUT_ZYDIS

#include <string.h>

#include "arch/x86/inline/layout.h"
#include "arch/x86/x86.h"
#include "arch/x86/zydis.h"

#define OPERANDS_FOREACH(each, x86)                                                                \
    for (const ZydisDecodedOperand *(each) = (x86)->operands;                                      \
         (each) < (x86)->operands + (x86)->info.operand_count; (each)++)

/* The bit of the general register that holds `name`, or 0. */
static uint16_t bit_of(ZydisRegister name)
{
    const ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);

    return whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15
               ? 1 << (whole - ZYDIS_REGISTER_RAX)
               : 0;
}

static bool is_relative_to_pc(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.base == ZYDIS_REGISTER_RIP;
}

static enum code_flow find_flow(const struct x86_insn *x86)
{
    const ZydisDecodedInstruction *info = &x86->info;

    if (info->mnemonic == ZYDIS_MNEMONIC_JMP)
        return x86->operands->type == ZYDIS_OPERAND_TYPE_IMMEDIATE ? CODE_JUMPS : CODE_ENDS;
    switch (info->meta.category) {
    case ZYDIS_CATEGORY_COND_BR:
        /* The others are loop, jrcxz and xbegin, which have no long form or no copy. */
        return (info->opcode & 0xf0) == (info->opcode_map == ZYDIS_OPCODE_MAP_0F ? 0x80 : 0x70)
                   ? CODE_BRANCHES
                   : CODE_RETURNS_HERE;
    case ZYDIS_CATEGORY_RET:
        return CODE_ENDS;
    case ZYDIS_CATEGORY_CALL:
    case ZYDIS_CATEGORY_SYSCALL:
    case ZYDIS_CATEGORY_INTERRUPT:
    case ZYDIS_CATEGORY_SYSTEM:
    case ZYDIS_CATEGORY_UNCOND_BR:
    case ZYDIS_CATEGORY_CET:      /* an indirect jump has to land on the endbr64 itself */
    case ZYDIS_CATEGORY_STRINGOP: /* it traps with the pc still on it */
    case ZYDIS_CATEGORY_X87_ALU:  /* the FPU keeps its address */
        return CODE_RETURNS_HERE;
    default:
        return info->mnemonic == ZYDIS_MNEMONIC_UD2 ? CODE_ENDS
               : info->address_width != 64          ? CODE_RETURNS_HERE
                                                    : CODE_RUNS_ON;
    }
}

static void take_operand(const struct x86_insn *x86, const ZydisDecodedOperand *operand,
                         struct code_insn *insn)
{
    const bool reads = operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ;
    const bool writes = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;

    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
        insn->reads |= reads ? bit_of(operand->reg.value) : 0;
        insn->writes |= writes ? bit_of(operand->reg.value) : 0;
    } else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY) {
        insn->reads |= bit_of(operand->mem.base) | bit_of(operand->mem.index);
        insn->changes_memory |= reads && writes;
    } else if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && operand->imm.is_relative) {
        insn->target = code_insn_end(insn) + operand->imm.value.s;
    }
    if (is_relative_to_pc(operand)) {
        insn->target = code_insn_end(insn) + operand->mem.disp.value;
        insn->distance_at = x86->info.raw.disp.offset;
    }
}

bool code_insn_read(const uint8_t *code, size_t size, uint64_t address, struct code_insn *insn)
{
    struct x86_insn x86;

    if (!x86_insn_read(&arch_x86_64, code, size, &x86))
        return false;

    const ZydisMnemonic mnemonic = x86.info.mnemonic;
    *insn = (struct code_insn){.address = address,
                               .length = x86.info.length,
                               .condition = x86.info.opcode & 0xf,
                               .flow = find_flow(&x86),
                               .is_nop = mnemonic == ZYDIS_MNEMONIC_NOP,
                               .is_breakpoint = mnemonic == ZYDIS_MNEMONIC_INT3,
                               .is_system_call = mnemonic == ZYDIS_MNEMONIC_SYSCALL};
    memcpy(insn->bytes, code, insn->length);
    OPERANDS_FOREACH(operand, &x86)
    take_operand(&x86, operand, insn);
    if (mnemonic == ZYDIS_MNEMONIC_XOR && x86.operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
        x86.operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER &&
        x86.operands[0].reg.value == x86.operands[1].reg.value)
        insn->reads = 0;
    return true;
}

/* Whether it may write other bytes than its operand names, or only some of those. */
static bool has_inexact_operand(const struct x86_insn *x86)
{
    switch (x86->info.mnemonic) {
    case ZYDIS_MNEMONIC_BTC:
    case ZYDIS_MNEMONIC_BTR:
    case ZYDIS_MNEMONIC_BTS:
        return x86->operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER;
    default:
        return x86_is_masked(x86);
    }
}

/* Notes what the operands other than the memory use. False if one rules the instruction out. */
static bool take_registers(const struct x86_insn *x86, struct store_insn *store)
{
    size_t written = 0;

    for (const ZydisDecodedOperand *operand = x86->operands;
         operand < x86->operands + x86->info.operand_count; operand++) {
        const bool writes = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;

        if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER)
            continue;

        const uint16_t bit = bit_of(operand->reg.value);
        if (ZydisRegisterGetClass(operand->reg.value) == ZYDIS_REGCLASS_FLAGS)
            store->uses_flags = true;
        else if (writes && (!bit || written == 2))
            return false;
        else if (writes)
            store->written[written++] = __builtin_ctz(bit);
        store->uses |= bit;
    }
    return !(store->uses & 1 << INLINE_RSP);
}

/* NULL unless it has exactly one operand in memory, and writes that. */
static const ZydisDecodedOperand *find_destination(const struct x86_insn *x86)
{
    const ZydisDecodedOperand *found = NULL;

    OPERANDS_FOREACH(operand, x86)
    {
        if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY)
            continue;
        if (found || operand->mem.type != ZYDIS_MEMOP_TYPE_MEM ||
            operand->visibility != ZYDIS_OPERAND_VISIBILITY_EXPLICIT ||
            !(operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) ||
            operand->mem.segment == ZYDIS_REGISTER_FS ||
            operand->mem.segment == ZYDIS_REGISTER_GS || operand->mem.base == ZYDIS_REGISTER_RSP)
            return NULL;
        found = operand;
    }
    return found;
}

static bool encode(const ZydisEncoderRequest *request, struct encoding *encoding)
{
    ZyanUSize length = sizeof encoding->bytes;
    const bool is_done =
        ZYAN_SUCCESS(ZydisEncoderEncodeInstruction(request, encoding->bytes, &length));

    encoding->length = length;
    return is_done;
}

static bool encode_find(const ZydisDecodedOperand *memory, struct store_insn *store)
{
    const ZydisEncoderRequest request = {
        .machine_mode = ZYDIS_MACHINE_MODE_LONG_64,
        .mnemonic = ZYDIS_MNEMONIC_LEA,
        .operand_count = 2,
        .operands = {{.type = ZYDIS_OPERAND_TYPE_REGISTER, .reg.value = ZYDIS_REGISTER_RAX},
                     {.type = ZYDIS_OPERAND_TYPE_MEMORY,
                      .mem = {.base = memory->mem.base,
                              .index = memory->mem.index,
                              .scale = memory->mem.index ? memory->mem.scale : 0,
                              .displacement = memory->mem.disp.value,
                              .size = sizeof(uint64_t)}}}};

    return encode(&request, &store->find);
}

static bool encode_redirected(const struct x86_insn *x86, struct store_insn *store)
{
    ZydisEncoderRequest request;

    if (!ZYAN_SUCCESS(ZydisEncoderDecodedInstructionToEncoderRequest(
            &x86->info, x86->operands, x86->info.operand_count_visible, &request)))
        return false;
    request.prefixes = 0;
    request.address_size_hint = ZYDIS_ADDRESS_SIZE_HINT_NONE;
    for (ZydisEncoderOperand *operand = request.operands;
         operand < request.operands + request.operand_count; operand++) {
        if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY)
            continue;
        operand->mem.base = ZYDIS_REGISTER_RAX + store->base;
        operand->mem.index = ZYDIS_REGISTER_NONE;
        operand->mem.scale = 0;
        operand->mem.displacement = 0;
    }
    return encode(&request, &store->redirected);
}

bool store_insn_read(const struct code_insn *insn, struct store_insn *store)
{
    enum { WIDEST = 64 };
    struct x86_insn x86;

    if (insn->flow != CODE_RUNS_ON || !x86_insn_read(&arch_x86_64, insn->bytes, insn->length, &x86))
        return false;

    const ZydisDecodedOperand *memory = find_destination(&x86);
    const unsigned size = memory ? memory->size / 8 : 0;
    if (!size || size > WIDEST || (size & (size - 1)) || has_inexact_operand(&x86))
        return false;
    *store = (struct store_insn){.size = size,
                                 .is_plain = !(memory->actions & ZYDIS_OPERAND_ACTION_MASK_READ),
                                 .written = {-1, -1}};
    if (!take_registers(&x86, store) ||
        (size > 8 && store->uses && x86.info.mnemonic != ZYDIS_MNEMONIC_CMPXCHG16B))
        return false;
    store->base = store->uses & 1 << INLINE_RDI ? INLINE_RSI : INLINE_RDI;
    if (is_relative_to_pc(memory))
        store->address = insn->target;
    else if (!memory->mem.base && !memory->mem.index)
        store->address = memory->mem.disp.value;
    return !(store->uses & 1 << store->base) && (store->address || encode_find(memory, store)) &&
           encode_redirected(&x86, store);
}

#else

#include "base/memory.h"

bool code_insn_read(UNUSED const uint8_t *code, UNUSED size_t size, UNUSED uint64_t address,
                    UNUSED struct code_insn *insn)
{
    return false;
}

bool store_insn_read(UNUSED const struct code_insn *insn, UNUSED struct store_insn *store)
{
    return false;
}

#endif
