/* Converts a library's CFI rows to SFrame of each version, reads them back, and compares; then
 * reads damaged copies. No assembler makes SFrame for ppc64, so it is given a made-up ABI number.
 */
#include "debuginfo/unwind/sframe.h"

#include <string.h>

#include "base/text.h"
#include "debuginfo/elf/files.h"
#include "debuginfo/unwind/cfi.h"
#include "debuginfo/unwind/entries.h"

enum { ABI = 99, SECTION_ADDRESS = 0x7000000, HEADER_SIZE = 28, STEP = 4, MAX_WORDS = 6 };

struct writer {
    const struct arch *arch;
    unsigned version;
    UT_string *out;
};

static void put(const struct writer *writer, size_t size, uint64_t value)
{
    uint8_t bytes[8];

    bytes_store(bytes, size, writer->arch->big_endian, value);
    utstring_bincpy(writer->out, bytes, size);
}

static int64_t default_word(const struct arch *arch, struct rule rule)
{
    if (rule.kind == RULE_VALUE)
        return arch->registers[rule.base].dwarf << 1 | 1;
    return rule.kind == RULE_SAVED ? rule.offset : 0;
}

static size_t flexible_words(const struct arch *arch, struct rule rule, int64_t *words)
{
    words[0] = 0;
    if (rule.kind == RULE_DEFAULT)
        return 1;
    words[0] = (rule.kind == RULE_SAVED) << 1 |
               (rule.base == BASE_CFA ? 0 : arch->registers[rule.base].dwarf << 3 | 1);
    words[1] = rule.offset;
    return 2;
}

static void put_row(const struct writer *writer, const struct row *row)
{
    const struct arch *arch = writer->arch;
    const struct rule rules[] = {row->cfa, row->return_address, row->registers[arch->sframe.fp]};
    int64_t words[MAX_WORDS] = {row->cfa.offset, default_word(arch, rules[1]),
                                default_word(arch, rules[2])};
    size_t count = writer->version < 3 ? COUNT_OF(rules) : 0;
    unsigned size_code = 0;

    for (size_t i = 0; writer->version == 3 && i < COUNT_OF(rules); i++)
        count += flexible_words(arch, rules[i], words + count);
    for (size_t i = 0; i < count; i++)
        while (sign_extend(words[i], 8U << size_code) != words[i])
            size_code++;
    put(writer, 1, size_code << 5 | count << 1 | (row->cfa.base == arch->sp));
    for (size_t i = 0; i < count; i++)
        put(writer, 1U << size_code, words[i]);
}

/* A section with one function, whose rows start at offset 0 and at `offset`. */
static void put_section(const struct writer *writer, const struct cfi_entry *entry,
                        const struct row rows[2], uint64_t offset)
{
    static const uint8_t entry_sizes[] = {0, 17, 20, 16};
    const unsigned version = writer->version, is_relative = version == 3;
    const uint64_t header[][2] = {{2, 0xdee2}, {1, version}, {1, 1 | is_relative << 2},
                                  {1, ABI},    {3, 0},       {4, 1},
                                  {8, 0},      {4, 0},       {4, entry_sizes[version]}};

    utstring_clear(writer->out);
    for (size_t i = 0; i < COUNT_OF(header); i++)
        put(writer, header[i][0], header[i][1]);
    put(writer, version < 3 ? 4 : 8,
        entry->start - SECTION_ADDRESS - (is_relative ? HEADER_SIZE : 0));
    put(writer, 4, entry->end - entry->start);
    put(writer, 4, 0);
    put(writer, version < 3 ? 4 : 2, 2);
    put(writer, 1, 2);            /* starts of four bytes */
    put(writer, version == 3, 1); /* flexible */
    put(writer, version == 1 ? 0 : version == 2 ? 3 : 1, 0);
    for (size_t i = 0; i < 2; i++) {
        put(writer, 4, i * offset);
        put_row(writer, &rows[i]);
    }
}

static bool same_rule(struct rule a, struct rule b)
{
    return a.kind == b.kind && a.base == b.base && a.offset == b.offset;
}

static bool fits(const struct arch *arch, const struct row *row)
{
    const struct rule fp = row->registers[arch->sframe.fp];

    return (row->cfa.base == arch->sp || row->cfa.base == arch->sframe.fp) &&
           row->return_address.kind >= RULE_VALUE && row->return_address.base >= 0 &&
           !row->return_address.expression && !fp.expression && fp.kind != RULE_UNDEFINED &&
           (fp.kind != RULE_SAVED || fp.offset);
}

static bool survives(const struct writer *writer, const struct cfi_entry *entry,
                     const struct row rows[2], uint64_t address, unsigned *seed)
{
    const int fp = (int)writer->arch->sframe.fp;
    struct row read;

    put_section(writer, entry, rows, address - entry->start);
    const size_t size = utstring_len(writer->out);
    AUTO_FREE uint8_t *bytes = xmemdup(utstring_body(writer->out), size);
    const struct span section = {bytes, size};
    const bool same = !sframe_row(writer->arch, section, SECTION_ADDRESS, entry->end, &read) &&
                      sframe_row(writer->arch, section, SECTION_ADDRESS, address, &read) &&
                      same_rule(read.cfa, rows[1].cfa) &&
                      same_rule(read.return_address, rows[1].return_address) &&
                      same_rule(read.registers[fp], rows[1].registers[fp]);

    bytes[rand_r(seed) % size] = rand_r(seed);
    sframe_row(writer->arch, section, SECTION_ADDRESS, address, &read);
    return same;
}

int main(int argc, char **argv)
{
    AUTO(module_cache_free) struct module_cache *cache = module_cache_new();
    struct module *module = module_cache_add(cache, file_open(-1, argv[argc - 1]), "library", -1);
    size_t checked = 0, in_register = 0, different = 0;
    GElf_Shdr text;
    unsigned seed = 1;
    AUTO_TEXT(out);

    if (!module->image || !image_section(module->image, ".text", &text))
        return 2;
    struct arch arch = *arch_of_elf_header(module->image->file.bytes, module->image->file.size);
    arch.sframe.number = ABI;
    /* Backwards, from each row's start to the row before. */
    for (uint64_t address = text.sh_addr + text.sh_size; (address -= STEP) > text.sh_addr;) {
        struct cfi_entry entry;
        struct row rows[2];
        uint64_t start;

        if (!cfi_find_entry(module, address, &entry) ||
            !cfi_row(&arch, module, entry.start, &rows[0], &start) ||
            !cfi_row(&arch, module, address, &rows[1], &address) || !fits(&arch, &rows[0]) ||
            !fits(&arch, &rows[1]))
            continue;
        checked++;
        in_register +=
            rows[1].return_address.kind == RULE_VALUE && rows[1].return_address.base != arch.link;
        for (unsigned version = 1; version <= 3; version++)
            different +=
                !survives(&(struct writer){&arch, version, &out}, &entry, rows, address, &seed);
    }
    printf("%zu %zu %zu\n", checked, in_register, different);
    return 0;
}
