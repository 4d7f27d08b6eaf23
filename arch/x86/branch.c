/* Where an x86 branch goes (Intel SDM volume 1, appendix B, and volume 2, LOOP). */
#include "arch/build.h"
#include "arch/x86/decode.h"
#include "arch/x86/x86.h"

enum { CARRY = 1 << 0, PARITY = 1 << 2, ZERO = 1 << 6, SIGN = 1 << 7, OVERFLOW = 1 << 11 };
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

static bool next_pc(const struct arch *arch, int flags, int count, const struct insn *insn,
                    const struct registers *registers, const struct memory *memory, uint64_t *next)
{
    const unsigned opcode = insn->condition & X86_CONDITION_OPCODE;

    /* The trap that ends a step aborts a transaction, so xbegin always takes its fallback. */
    if (insn->flow == FLOW_BRANCH && opcode != XBEGIN) {
        const bool counts = opcode >= LOOPNE;

        if (!register_known(registers, flags) || (counts && !register_known(registers, count)))
            return false;
        if (!(counts
                  ? count_holds(insn->condition, registers->value[flags], registers->value[count])
                  : flags_hold(opcode, registers->value[flags]))) {
            *next = insn->address + insn->length;
            return true;
        }
    }
    return insn_destination(arch, insn, registers, memory, next);
}

bool x86_64_next_pc(const struct insn *insn, const struct registers *registers,
                    const struct memory *memory, uint64_t *next)
{
    return next_pc(&arch_x86_64, X86_EFLAGS, X86_RCX, insn, registers, memory, next);
}

bool i386_next_pc(const struct insn *insn, const struct registers *registers,
                  const struct memory *memory, uint64_t *next)
{
    return next_pc(&arch_i386, I386_EFLAGS, I386_ECX, insn, registers, memory, next);
}
