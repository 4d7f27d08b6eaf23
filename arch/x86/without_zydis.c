/* Stands in for the x86 decoder in a build without Zydis. Such a build knows x86's registers and
 * stacks, but decodes none of its code. */
#include "arch/x86/decode.h"
#include "base/memory.h"

#ifdef WITHOUT_ZYDIS

size_t x86_64_length(UNUSED const uint8_t *code, UNUSED size_t size)
{
    return 0;
}

size_t i386_length(UNUSED const uint8_t *code, UNUSED size_t size)
{
    return 0;
}

bool x86_decode(UNUSED struct decoder *decoder, UNUSED const uint8_t *code, UNUSED size_t size,
                UNUSED uint64_t address, UNUSED struct insn *insn)
{
    return false;
}

bool x86_allows_uprobe(UNUSED const struct arch *arch, UNUSED const uint8_t *code,
                       UNUSED size_t size)
{
    return false;
}

bool x86_emulate(UNUSED const struct arch *arch, UNUSED const uint8_t *code,
                 UNUSED const struct insn *insn, UNUSED const struct machine_state *state,
                 UNUSED struct emulation *result)
{
    return false;
}

bool x86_find_elements(UNUSED const struct arch *arch, UNUSED const uint8_t *code,
                       UNUSED const struct insn *insn, UNUSED const struct machine_state *state,
                       UNUSED struct elements *result)
{
    return false;
}

void x86_format(UNUSED struct decoder *decoder, UNUSED const uint8_t *code,
                UNUSED const struct insn *insn, char text[INSN_TEXT_MAX])
{
    *text = '\0';
}

#endif
