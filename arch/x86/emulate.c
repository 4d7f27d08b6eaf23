/* Emulates the x86 instructions that make most accesses: moves, pushes and integer arithmetic.
 * Intel SDM volume 2 gives each one's operation and flags. */
#include "arch/x86/decode.h"

#ifndef WITHOUT_ZYDIS

#include <elf.h>
#include <string.h>

#include "arch/emulate.h"
#include "arch/x86/flags.h"
#include "arch/x86/xsave.h"
#include "arch/x86/zydis.h"

enum { ARITHMETIC = CARRY | PARITY | ADJUST | ZERO | SIGN | OVERFLOW };

enum { SHADOW_STACK_SET = 0x204 };

struct run {
    struct x86_insn x86;
    const struct machine_state *state;
    struct emulation *result;
    uint64_t *flags;
    uint64_t loaded; /* what the memory held */
};

static uint64_t cut(uint64_t value, unsigned bits)
{
    return bits < 64 ? value & ((UINT64_C(1) << bits) - 1) : value;
}

static unsigned shift_of(ZydisRegister name)
{
    return name >= ZYDIS_REGISTER_AH && name <= ZYDIS_REGISTER_BH ? 8 : 0;
}

static uint64_t get(const struct run *run, size_t position)
{
    const ZydisDecodedOperand *operand = &run->x86.operands[position];

    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
        return run->loaded;
    if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return cut(operand->imm.value.u, run->x86.info.operand_width);

    const uint64_t whole = run->state->registers->value[x86_general(&run->x86, operand->reg.value)];
    return cut(whole >> shift_of(operand->reg.value), operand->size);
}

static void put(const struct run *run, size_t position, uint64_t value)
{
    const ZydisDecodedOperand *operand = &run->x86.operands[position];

    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY) {
        bytes_store(run->result->bytes, run->result->size, false, value);
        return;
    }

    uint64_t *whole = &run->result->registers.value[x86_general(&run->x86, operand->reg.value)];
    const unsigned shift = shift_of(operand->reg.value);
    const uint64_t kept = operand->size < 32 ? ~(cut(UINT64_MAX, operand->size) << shift) : 0;
    *whole = (*whole & kept) | cut(value, operand->size) << shift;
}

/* `carries` has the carry, or the borrow, out of each bit. */
static uint64_t set_flags(const struct run *run, uint64_t value, uint64_t carries)
{
    const unsigned top = run->x86.info.operand_width - 1;
    const bool carry = carries >> top & 1;

    value = cut(value, top + 1);
    *run->flags = (*run->flags & ~(uint64_t)ARITHMETIC) | carry * CARRY |
                  !__builtin_parity(value & 0xff) * PARITY | (carries >> 3 & 1) * ADJUST |
                  !value * ZERO | (value >> top) * SIGN |
                  (carry != (carries >> (top - 1) & 1)) * OVERFLOW;
    return value;
}

static uint64_t add(const struct run *run, uint64_t a, uint64_t b)
{
    return set_flags(run, a + b, (a & b) | ((a | b) & ~(a + b)));
}

static uint64_t subtract(const struct run *run, uint64_t a, uint64_t b)
{
    return set_flags(run, a - b, (~a & b) | ((~a | b) & (a - b)));
}

static void count_by_one(const struct run *run, bool up)
{
    const uint64_t carry = *run->flags & CARRY;

    put(run, 0, up ? add(run, get(run, 0), 1) : subtract(run, get(run, 0), 1));
    *run->flags = (*run->flags & ~(uint64_t)CARRY) | carry;
}

/* The third operand is the accumulator. A failed comparison writes the old value back. */
static void compare_and_exchange(const struct run *run)
{
    const bool differs = subtract(run, get(run, 2), run->loaded);

    put(run, 0, differs ? run->loaded : get(run, 1));
    if (differs)
        put(run, 2, run->loaded);
}

static bool compute(const struct run *run)
{
    switch (run->x86.info.mnemonic) {
    case ZYDIS_MNEMONIC_MOV:
    case ZYDIS_MNEMONIC_MOVNTI:
    case ZYDIS_MNEMONIC_MOVZX:
        put(run, 0, get(run, 1));
        return true;
    case ZYDIS_MNEMONIC_MOVSX:
    case ZYDIS_MNEMONIC_MOVSXD:
        put(run, 0, sign_extend(run->loaded, 8 * run->result->size));
        return true;
    case ZYDIS_MNEMONIC_XADD:
        put(run, 0, add(run, get(run, 0), get(run, 1)));
        put(run, 1, get(run, 0));
        return true;
    case ZYDIS_MNEMONIC_XCHG:
        put(run, 0, get(run, 1));
        put(run, 1, get(run, 0));
        return true;
    case ZYDIS_MNEMONIC_CMPXCHG:
        compare_and_exchange(run);
        return true;
    case ZYDIS_MNEMONIC_ADD:
        put(run, 0, add(run, get(run, 0), get(run, 1)));
        return true;
    case ZYDIS_MNEMONIC_SUB:
        put(run, 0, subtract(run, get(run, 0), get(run, 1)));
        return true;
    case ZYDIS_MNEMONIC_INC:
    case ZYDIS_MNEMONIC_DEC:
        count_by_one(run, run->x86.info.mnemonic == ZYDIS_MNEMONIC_INC);
        return true;
    case ZYDIS_MNEMONIC_AND:
        put(run, 0, set_flags(run, get(run, 0) & get(run, 1), 0));
        return true;
    case ZYDIS_MNEMONIC_OR:
        put(run, 0, set_flags(run, get(run, 0) | get(run, 1), 0));
        return true;
    case ZYDIS_MNEMONIC_XOR:
        put(run, 0, set_flags(run, get(run, 0) ^ get(run, 1), 0));
        return true;
    case ZYDIS_MNEMONIC_CMP:
        subtract(run, get(run, 0), get(run, 1));
        return true;
    case ZYDIS_MNEMONIC_TEST:
        set_flags(run, get(run, 0) & get(run, 1), 0);
        return true;
    default:
        return false;
    }
}

/* A misaligned movaps has raised another exception before any page fault. */
static bool store_vector(const struct run *run)
{
    static const ZydisMnemonic copies[] = {
        ZYDIS_MNEMONIC_MOVD,    ZYDIS_MNEMONIC_MOVQ,     ZYDIS_MNEMONIC_MOVSS,
        ZYDIS_MNEMONIC_MOVSD,   ZYDIS_MNEMONIC_MOVAPS,   ZYDIS_MNEMONIC_MOVUPS,
        ZYDIS_MNEMONIC_MOVAPD,  ZYDIS_MNEMONIC_MOVUPD,   ZYDIS_MNEMONIC_MOVDQA,
        ZYDIS_MNEMONIC_MOVDQU,  ZYDIS_MNEMONIC_MOVNTDQ,  ZYDIS_MNEMONIC_VMOVD,
        ZYDIS_MNEMONIC_VMOVQ,   ZYDIS_MNEMONIC_VMOVSS,   ZYDIS_MNEMONIC_VMOVSD,
        ZYDIS_MNEMONIC_VMOVAPS, ZYDIS_MNEMONIC_VMOVUPS,  ZYDIS_MNEMONIC_VMOVAPD,
        ZYDIS_MNEMONIC_VMOVUPD, ZYDIS_MNEMONIC_VMOVDQA,  ZYDIS_MNEMONIC_VMOVDQU,
        ZYDIS_MNEMONIC_MOVLPS,  ZYDIS_MNEMONIC_VMOVNTDQ,
    };
    const ZydisDecodedOperand *source = &run->x86.operands[1];
    const struct machine_state *state = run->state;
    struct emulation *result = run->result;
    uint8_t area[HIGH_HALVES + VECTORS * HALF];
    bool is_copy = false;

    for (size_t i = 0; i < sizeof copies / sizeof *copies; i++)
        is_copy |= run->x86.info.mnemonic == copies[i];
    if (!is_copy || !result->writes || source->type != ZYDIS_OPERAND_TYPE_REGISTER)
        return false;

    const size_t number =
        source->reg.value - (result->size > HALF ? ZYDIS_REGISTER_YMM0 : ZYDIS_REGISTER_XMM0);
    if (number >= VECTORS || !state->read_set(state->thread, NT_X86_XSTATE, area, sizeof area))
        return false;
    memcpy(result->bytes, area + LOW_HALVES + number * HALF, HALF);
    memcpy(result->bytes + HALF, area + HIGH_HALVES + number * HALF, HALF);
    return true;
}

static bool move_stack(const struct run *run, const struct insn *insn)
{
    const struct arch *arch = run->x86.arch;
    const struct machine_state *state = run->state;
    struct emulation *result = run->result;
    uint64_t *registers = result->registers.value, shadow;

    if (result->size != arch->word_size)
        return false;
    if (insn->flow == FLOW_NEXT) {
        bytes_store(result->bytes, result->size, false, get(run, 0));
    } else {
        /* A shadow stack would have to get the return address too. */
        if (state->read_set(state->thread, SHADOW_STACK_SET, &shadow, sizeof shadow))
            return false;
        bytes_store(result->bytes, result->size, false, registers[arch->pc]);
        registers[arch->pc] = insn->direct ? insn->target : get(run, 0);
    }
    registers[arch->sp] = result->address;
    return true;
}

static bool has_only_general_registers(const struct x86_insn *x86)
{
    for (size_t i = 0; i < x86->info.operand_count_visible; i++)
        if (x86->operands[i].type == ZYDIS_OPERAND_TYPE_REGISTER &&
            x86_general(x86, x86->operands[i].reg.value) == REGISTER_NONE)
            return false;
    return true;
}

bool x86_emulate(const struct arch *arch, const uint8_t *code, const struct insn *insn,
                 const struct machine_state *state, struct emulation *result)
{
    struct run run = {.state = state,
                      .result = result,
                      .flags = &result->registers.value[arch->descending.index]};
    uint8_t word[sizeof run.loaded];

    if ((*run.flags & (TRAP | ALIGNMENT_CHECK)) ||
        !x86_insn_read(arch, code, insn->length, &run.x86))
        return false;
    /* A fault sets the resume flag, which would hide a hardware breakpoint on the next
     * instruction. */
    *run.flags &= ~(uint64_t)RESUME;
    if (!has_only_general_registers(&run.x86))
        return store_vector(&run);
    if (run.x86.info.mnemonic == ZYDIS_MNEMONIC_PUSH || insn->flow == FLOW_CALL)
        return move_stack(&run, insn);
    if (result->size > sizeof word ||
        (result->reads && !memory_read(state->memory, result->address, word, result->size)))
        return false;
    run.loaded = result->reads ? bytes_load(word, result->size, false) : 0;
    return compute(&run);
}

#endif
