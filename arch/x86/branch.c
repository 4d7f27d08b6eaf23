/* Decides whether an x86 branch is taken (Intel SDM volume 1, appendix B, and volume 2, LOOP). */
#include "arch/insn_builder.h"
#include "arch/x86/decode.h"
#include "arch/x86/flags.h"
#include "arch/x86/x86.h"

enum { LOOPNE = 0xe0, LOOPE, LOOP, JRCXZ, XBEGIN = 0xc7 };

static bool flags_hold(unsigned opcode, uint64_t flags)
{
    const bool less = !(flags & SIGN) != !(flags & OVERFLOW);
    const bool tests[] = {
        flags & OVERFLOW, flags & CARRY,  flags & ZERO, flags & (CARRY | ZERO),
        flags & SIGN,     flags & PARITY, less,         less || (flags & ZERO),
    };

    return tests[opcode >> 1 & 7] != (opcode & 1);
}

static bool count_holds(uint32_t condition, uint64_t flags, uint64_t count)
{
    const unsigned opcode = condition & X86_CONDITION_OPCODE;

    count = sign_extend(count, 8 * (condition >> X86_CONDITION_COUNT_BYTES_SHIFT));
    if (opcode == JRCXZ)
        return count == 0;
    return count != 1 && (opcode == LOOP || (opcode == LOOPE) == !!(flags & ZERO));
}

static bool is_taken(uint32_t condition, uint64_t flags, uint64_t count)
{
    const unsigned opcode = condition & X86_CONDITION_OPCODE;

    /* The trap that ends a step aborts a transaction, so xbegin always takes its fallback. */
    if (opcode == XBEGIN)
        return true;
    return opcode >= LOOPNE ? count_holds(condition, flags, count) : flags_hold(opcode, flags);
}

static bool x86_64_is_taken(uint32_t condition, const struct registers *registers)
{
    return is_taken(condition, registers->value[X86_EFLAGS], registers->value[X86_RCX]);
}

static bool i386_is_taken(uint32_t condition, const struct registers *registers)
{
    return is_taken(condition, registers->value[I386_EFLAGS], registers->value[I386_ECX]);
}

bool x86_64_next_pc(const struct insn *insn, const struct registers *registers,
                    const struct memory *memory, uint64_t *next)
{
    return insn_next_pc(&arch_x86_64, insn, registers, memory, x86_64_is_taken, next);
}

bool i386_next_pc(const struct insn *insn, const struct registers *registers,
                  const struct memory *memory, uint64_t *next)
{
    return insn_next_pc(&arch_i386, insn, registers, memory, i386_is_taken, next);
}
