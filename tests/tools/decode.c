/* decode ELF: reads lines of "ADDRESS BYTES" in hex, and prints lines of JSON: the names
 * of the registers, then each instruction's common form, or null.
 * The file only chooses the architecture. */
#include <inttypes.h>
#include <string.h>

#include "arch/decoder.h"

static const char *name(const struct arch *arch, int index)
{
    return index == REGISTER_NONE ? "" : arch->registers[index].name;
}

static void print_registers(const struct arch *arch, const char *key, uint64_t mask)
{
    printf(",\"%s\":\"", key);
    for (; mask; mask &= mask - 1)
        printf("%s ", name(arch, __builtin_ctzll(mask)));
    putchar('"');
}

static void print_operand(const struct arch *arch, const struct memory_operand *operand)
{
    printf("{\"segment\":\"%s\",\"base\":\"%s\",\"index\":\"%s\",\"scale\":%d,\"form\":%d,"
           "\"displacement\":%" PRId64 ",\"size\":%u,\"access\":\"%s%s\",\"inexact\":%d,"
           "\"scattered\":%d}",
           name(arch, operand->segment), name(arch, operand->base), name(arch, operand->index),
           operand->scale, operand->index_form, operand->displacement, operand->size,
           operand->reads ? "r" : "", operand->writes ? "w" : "", operand->inexact,
           operand->scattered);
}

static void print_insn(const struct arch *arch, const struct insn *insn, const char *text)
{
    static const char *const flows[] = {"next",   "jump",    "branch", "call",
                                        "return", "syscall", "trap"};

    printf("{\"text\":\"%s\",\"length\":%d,\"flow\":\"%s\",\"atomic\":\"%s%s\"", text, insn->length,
           flows[insn->flow], insn->load_reserved ? "open" : "",
           insn->store_conditional ? "close" : "");
    if (insn->direct)
        printf(",\"target\":%" PRIu64, insn->target);
    print_registers(arch, "reads", insn->reads);
    print_registers(arch, "writes", insn->writes);
    printf(",\"memory\":[");
    for (size_t i = 0; i < insn->operand_count; i++) {
        printf("%s", i ? "," : "");
        print_operand(arch, &insn->operands[i]);
    }
    puts("]}");
}

int main(int argc, char **argv)
{
    AUTO(fclose) FILE *file = argc == 2 ? fopen(argv[1], "re") : NULL;
    uint8_t header[64];
    const struct arch *arch =
        file ? arch_of_elf_header(header, fread(header, 1, sizeof(header), file)) : NULL;
    char line[128], text[INSN_TEXT_MAX];

    if (!arch)
        return 2;
    AUTO(decoder_free) struct decoder *decoder = decoder_new(arch);
    putchar('"');
    for (int i = 0; i < arch->register_count; i++)
        printf("%s ", name(arch, i));
    puts("\"");
    while (fgets(line, sizeof(line), stdin)) {
        char *rest;
        const uint64_t address = strtoull(line, &rest, 16);
        uint8_t code[INSN_MAX_LENGTH];
        size_t size = 0;
        struct insn insn;

        while (*rest == ' ' && size < sizeof(code))
            code[size++] = strtoul(rest, &rest, 16);
        if (arch->decode(decoder, code, size, address, &insn)) {
            arch->format(decoder, code, &insn, text);
            print_insn(arch, &insn, text);
        } else {
            puts("null");
        }
    }
    return 0;
}
