/* Gets the assembly text of an instruction from Capstone. Nothing else is taken from it: it marks
 * many stores as reads, and lacks much of the newer instruction sets. */
#include "arch/capstone.h"

#include "base/memory.h"

#ifdef WITHOUT_CAPSTONE

struct capstone *capstone_new(UNUSED const struct arch *arch)
{
    return NULL;
}

void capstone_free(UNUSED struct capstone *capstone)
{
}

bool capstone_text(UNUSED struct capstone *capstone, UNUSED const uint8_t *code,
                   UNUSED const struct insn *insn, UNUSED char text[INSN_TEXT_MAX])
{
    return false;
}

#else

#include <capstone/capstone.h>
#include <elf.h>

struct capstone {
    csh handle;
    cs_insn *insn;
};

static const struct dialect {
    uint16_t elf_machine;
    cs_arch arch;
    cs_mode mode;
    cs_opt_value syntax;
} dialects[] = {
    {EM_X86_64, CS_ARCH_X86, CS_MODE_64, CS_OPT_SYNTAX_ATT},
    {EM_386, CS_ARCH_X86, CS_MODE_32, CS_OPT_SYNTAX_ATT},
    {EM_AARCH64, CS_ARCH_ARM64, CS_MODE_ARM, CS_OPT_SYNTAX_DEFAULT},
    {EM_PPC64, CS_ARCH_PPC, CS_MODE_64, CS_OPT_SYNTAX_DEFAULT},
};

struct capstone *capstone_new(const struct arch *arch)
{
    const cs_mode order = arch->big_endian ? CS_MODE_BIG_ENDIAN : CS_MODE_LITTLE_ENDIAN;

    for (const struct dialect *dialect = dialects; dialect < dialects + COUNT_OF(dialects);
         dialect++) {
        csh handle;

        if (dialect->elf_machine != arch->elf_machine ||
            cs_open(dialect->arch, dialect->mode | order, &handle) != CS_ERR_OK)
            continue;
        cs_option(handle, CS_OPT_SYNTAX, dialect->syntax);
        const struct capstone capstone = {handle, cs_malloc(handle)};
        return xmemdup(&capstone, sizeof(capstone));
    }
    return NULL;
}

void capstone_free(struct capstone *capstone)
{
    if (!capstone)
        return;
    cs_free(capstone->insn, 1);
    cs_close(&capstone->handle);
    free(capstone);
}

bool capstone_text(struct capstone *capstone, const uint8_t *code, const struct insn *insn,
                   char text[INSN_TEXT_MAX])
{
    size_t left = insn->length;
    uint64_t address = insn->address;

    if (!capstone || !cs_disasm_iter(capstone->handle, &code, &left, &address, capstone->insn) ||
        left)
        return false;
    const char *operands = capstone->insn->op_str;
    return snprintf(text, INSN_TEXT_MAX, "%s%s%s", capstone->insn->mnemonic, *operands ? " " : "",
                    operands) < INSN_TEXT_MAX;
}

#endif
