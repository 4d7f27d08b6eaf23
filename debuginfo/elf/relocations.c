/* Reads dynamic relocations, in both the REL and the RELA format. */
#include "debuginfo/elf/relocations.h"

/* Reads an entry of either format as RELA. A REL entry has no addend field; if it has no symbol,
 * its addend is the word at its address. */
static bool read_entry(const struct image *image, Elf_Data *entries, int index, GElf_Rela *entry)
{
    GElf_Rel plain;

    if (!gelf_getrel(entries, index, &plain))
        return gelf_getrela(entries, index, entry);
    *entry = (GElf_Rela){plain.r_offset, plain.r_info,
                         GELF_R_SYM(plain.r_info) ? 0 : (int64_t)image_word(image, plain.r_offset)};
    return true;
}

bool relocations_visit(const struct image *image,
                       bool (*visit)(const struct relocation *relocation, void *context),
                       void *context)
{
    GElf_Shdr header;
    GElf_Rela entry;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));) {
        if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_ALLOC) ||
            (header.sh_type != SHT_RELA && header.sh_type != SHT_REL))
            continue;

        Elf_Scn *table = elf_getscn(image->elf, header.sh_link);
        Elf_Data *entries = elf_getdata(section, NULL), *symbols = elf_getdata(table, NULL);
        const size_t names = gelf_getshdr(table, &header) ? header.sh_link : SHN_UNDEF;
        for (int i = 0; read_entry(image, entries, i, &entry); i++) {
            GElf_Sym symbol = {0};
            const bool has_symbol = GELF_R_SYM(entry.r_info) &&
                                    gelf_getsym(symbols, (int)GELF_R_SYM(entry.r_info), &symbol);
            const struct relocation relocation = {
                entry.r_offset, GELF_R_TYPE(entry.r_info),
                .is_defined = !has_symbol || symbol.st_shndx != SHN_UNDEF,
                .value = symbol.st_value + entry.r_addend,
                .symbol = has_symbol ? elf_strptr(image->elf, names, symbol.st_name) : NULL};

            if (visit(&relocation, context))
                return true;
        }
    }
    return false;
}
