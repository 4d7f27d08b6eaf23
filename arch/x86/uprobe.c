/* Tells which x86 instructions a uprobe leaves intact in every kernel that we support. The kernel
 * emulates a few instructions, and single-steps a copy of any other at a different address. */
#include "arch/x86/decode.h"

#ifndef WITHOUT_ZYDIS

#include "arch/x86/zydis.h"

enum { OPCODE_NOP = 0x90, CALL_LENGTH = 5 };

static bool uses_segment_register(const struct x86_insn *x86)
{
    for (size_t i = 0; i < x86->info.operand_count_visible; i++)
        if (x86->operands[i].type == ZYDIS_OPERAND_TYPE_REGISTER &&
            ZydisRegisterGetClass(x86->operands[i].reg.value) == ZYDIS_REGCLASS_SEGMENT)
            return true;
    return false;
}

static bool is_of_safe_kind(const ZydisDecodedInstruction *info)
{
    switch (info->meta.category) {
    /* The kernel pushes the return address itself, and not onto a shadow stack. */
    case ZYDIS_CATEGORY_CALL:
    /* Signals are held back during the step, and a new thread or process would start in the copy.
     */
    case ZYDIS_CATEGORY_SYSCALL:
    case ZYDIS_CATEGORY_INTERRUPT:
    /* The kernel or a hypervisor may emulate these, and the step then does not end after them. */
    case ZYDIS_CATEGORY_SYSTEM:
    case ZYDIS_CATEGORY_IO:
    case ZYDIS_CATEGORY_IOSTRINGOP:
        return false;
    /* Linux 6.18 turns a long nop into a call, which overwrites the red zone below the stack. */
    case ZYDIS_CATEGORY_WIDENOP:
        return info->length < CALL_LENGTH;
    /* An x87 instruction saves its own address, which would be that of the copy. */
    default:
        return info->meta.isa_ext != ZYDIS_ISA_EXT_X87 && info->meta.isa_ext != ZYDIS_ISA_EXT_RTM;
    }
}

static bool is_safe_mnemonic(const ZydisDecodedInstruction *info)
{
    switch (info->mnemonic) {
    /* These save or replace the flag that makes the CPU step. */
    case ZYDIS_MNEMONIC_PUSHF:
    case ZYDIS_MNEMONIC_PUSHFD:
    case ZYDIS_MNEMONIC_PUSHFQ:
    case ZYDIS_MNEMONIC_POPF:
    case ZYDIS_MNEMONIC_POPFD:
    case ZYDIS_MNEMONIC_POPFQ:
    /* A hypervisor always emulates this one. */
    case ZYDIS_MNEMONIC_CPUID:
        return false;
    /* The kernel takes `xchg %rax,%r8` for a nop, whose opcode it shares. */
    case ZYDIS_MNEMONIC_XCHG:
        return info->opcode != OPCODE_NOP;
    default:
        return true;
    }
}

bool x86_allows_uprobe(const struct arch *arch, const uint8_t *code, size_t size)
{
    /* Each round of a repeated string instruction would end the step, and be another hit. */
    const ZydisInstructionAttributes repeats =
        ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE;
    struct x86_insn x86;

    /* The kernel reads the opcode byte after a VEX, EVEX, XOP or REX2 prefix as if there were no
     * prefix. So Linux 6.1 and 6.12 take some vector instructions for jumps, and never run them. */
    if (!x86_insn_read(arch, code, size, &x86) ||
        x86.info.encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY)
        return false;
    /* Far transfers and segment loads can change the CPU's mode, or delay the end of the step. */
    if (x86.info.meta.branch_type == ZYDIS_BRANCH_TYPE_FAR || uses_segment_register(&x86) ||
        (x86.info.meta.category == ZYDIS_CATEGORY_RET && x86.info.mnemonic != ZYDIS_MNEMONIC_RET))
        return false;
    return !(x86.info.attributes & repeats) && is_of_safe_kind(&x86.info) &&
           is_safe_mnemonic(&x86.info);
}

#endif
