/* Writes the text of an x86 instruction: Capstone's AT&T syntax, respelled as objdump has it. */
#include "arch/x86/decode.h"

#ifndef WITHOUT_ZYDIS

#include <ctype.h>
#include <string.h>

#include "arch/capstone.h"
#include "arch/decoder.h"
#include "arch/x86/zydis.h"

static void zydis_text(const struct x86_insn *x86, uint64_t address, char text[INSN_TEXT_MAX])
{
    static const struct {
        ZydisFormatterProperty property;
        ZyanUPointer value;
    } style[] = {
        {ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE},
        {ZYDIS_FORMATTER_PROP_FORCE_RELATIVE_RIPREL, ZYAN_TRUE},
        {ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE, ZYDIS_PADDING_DISABLED},
        {ZYDIS_FORMATTER_PROP_DISP_PADDING, ZYDIS_PADDING_DISABLED},
        {ZYDIS_FORMATTER_PROP_IMM_PADDING, ZYDIS_PADDING_DISABLED},
    };
    ZydisFormatter formatter;

    ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_ATT);
    for (size_t i = 0; i < COUNT_OF(style); i++)
        ZydisFormatterSetProperty(&formatter, style[i].property, style[i].value);
    if (!ZYAN_SUCCESS(ZydisFormatterFormatInstruction(&formatter, &x86->info, x86->operands,
                                                      x86->info.operand_count_visible, text,
                                                      INSN_TEXT_MAX, address, NULL)))
        snprintf(text, INSN_TEXT_MAX, "%s", ZydisMnemonicGetString(x86->info.mnemonic));
}

/* A size suffix is needed only where nothing else gives the size of a memory operand. */
static bool needs_suffix(const struct x86_insn *x86)
{
    const ZydisInstructionCategory category = x86->info.meta.category;
    bool has_memory = false;

    if (category == ZYDIS_CATEGORY_PUSH || category == ZYDIS_CATEGORY_POP ||
        category == ZYDIS_CATEGORY_CALL || category == ZYDIS_CATEGORY_UNCOND_BR)
        return false;
    for (size_t i = 0; i < x86->info.operand_count_visible; i++) {
        const ZydisDecodedOperand *operand = &x86->operands[i];

        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
            (operand->size == x86->info.operand_width || operand->size >= 128))
            return false;
        has_memory |= operand->type == ZYDIS_OPERAND_TYPE_MEMORY;
    }
    return has_memory;
}

static void drop_suffix(const struct x86_insn *x86, char *text)
{
    const char *mnemonic = ZydisMnemonicGetString(x86->info.mnemonic);
    char *found = strstr(text, mnemonic);
    /* The two libraries spell conditions differently. */
    const bool is_conditional =
        x86->info.meta.category == ZYDIS_CATEGORY_CMOV && strcspn(text, " ") > strlen("cmovl");

    if (!is_conditional && (!found || needs_suffix(x86)))
        return;
    char *suffix = is_conditional ? text + strcspn(text, " ") - 1 : found + strlen(mnemonic);
    if (!strncmp(suffix, "abs", 3))
        suffix += 3;
    if (*suffix && strchr("bwlqxyz", *suffix) && (!suffix[1] || suffix[1] == ' '))
        memmove(suffix, suffix + 1, strlen(suffix));
}

/* Capstone writes small numbers in decimal, and objdump in hex. A scale, or the number of an x87
 * register, is decimal in both. */
static bool starts_bare_number(const char *text, const char *at)
{
    return isdigit((unsigned char)*at) && at > text && strchr(" $-:*", at[-1]) &&
           !isalnum((unsigned char)at[1]) && at[1] != ')';
}

static void respell(const char *from, char text[INSN_TEXT_MAX])
{
    size_t length = 0;

    for (const char *at = from; *at && length < INSN_TEXT_MAX - sizeof("0x0"); at++) {
        if (*at == ' ' && at > from && (at[-1] == ',' || at[1] == '{'))
            continue;
        if (starts_bare_number(from, at))
            length = stpcpy(text + length, "0x") - text;
        text[length++] = *at;
    }
    text[length] = '\0';
}

void x86_format(struct decoder *decoder, const uint8_t *code, const struct insn *insn,
                char text[INSN_TEXT_MAX])
{
    char plain[INSN_TEXT_MAX] = "";
    struct x86_insn x86;

    if (x86_insn_read(decoder_arch(decoder), code, insn->length, &x86)) {
        /* Where Capstone 4 takes an EVEX instruction at all, its displacement can be wrong. */
        if (x86.info.encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX ||
            !capstone_text(decoder_capstone(decoder), code, insn, plain))
            zydis_text(&x86, insn->address, plain);
        drop_suffix(&x86, plain);
    }
    respell(plain, text);
}

#endif
