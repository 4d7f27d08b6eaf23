/* Running a resolver would disturb the target, so its answer is read from a relocated slot. */
#include "debuginfo/space/indirect.h"

#include <string.h>

#include "base/text.h"
#include "debuginfo/space/state.h"

struct question {
    struct space *space;
    const struct loaded_module *owner;
    const struct elf_symbol *symbol;
};

static bool read_relocation(Elf_Data *data, const struct image *image, int index, GElf_Rela *entry)
{
    GElf_Rel plain;

    if (data->d_type == ELF_T_RELA)
        return gelf_getrela(data, index, entry);
    if (!gelf_getrel(data, index, &plain))
        return false;
    const struct span slot = image_bytes_at(image, plain.r_offset);
    *entry = (GElf_Rela){.r_offset = plain.r_offset, .r_info = plain.r_info};
    if (slot.size >= image->word_size)
        entry->r_addend = (int64_t)bytes_load(slot.bytes, image->word_size, image->big_endian);
    return true;
}

/* In the function's own module a relocation gives the resolver's address; elsewhere, its name. */
static bool asks_for_it(const struct question *question, const struct loaded_module *user,
                        const GElf_Shdr *section, const GElf_Rela *entry)
{
    Elf *elf = user->module->image->elf;
    Elf_Scn *symbols = elf_getscn(elf, section->sh_link);
    GElf_Shdr header;
    GElf_Sym symbol;

    if (!GELF_R_SYM(entry->r_info))
        return user->module == question->owner->module &&
               (uint64_t)entry->r_addend == question->symbol->address;
    return gelf_getshdr(symbols, &header) &&
           gelf_getsym(elf_getdata(symbols, NULL), (int)GELF_R_SYM(entry->r_info), &symbol) &&
           !strcmp(elf_strptr(elf, header.sh_link, symbol.st_name) ?: "", question->symbol->name);
}

/* A slot that is not bound yet leads to no function's start. */
static bool read_answer(const struct question *question, uint64_t slot, uint64_t *address)
{
    const struct arch *arch = question->space->arch;
    const struct image *image = question->owner->module->image;
    uint8_t bytes[8];

    if (!memory_read(&question->space->memory, slot, bytes, arch->word_size))
        return false;
    const uint64_t code = bytes_load(bytes, arch->word_size, arch->big_endian);
    const struct region *region = space_region_at(question->space, code);
    *address = code - question->owner->bias;
    return region && region->loaded.module &&
           (region->loaded.module == question->owner->module ||
            !strcmp(region->loaded.module->path, "[vdso]")) &&
           *address != question->symbol->address && !image_is_stub(image, *address);
}

static bool ask_module(const struct question *question, const struct loaded_module *user,
                       uint64_t *address)
{
    const struct image *image = user->module->image;
    GElf_Shdr header;
    GElf_Rela entry;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));) {
        if (!gelf_getshdr(section, &header) ||
            (header.sh_type != SHT_RELA && header.sh_type != SHT_REL))
            continue;
        Elf_Data *data = elf_getdata(section, NULL);
        for (int i = 0; data && read_relocation(data, image, i, &entry); i++)
            if (asks_for_it(question, user, &header, &entry) &&
                read_answer(question, entry.r_offset + user->bias, address))
                return true;
    }
    return false;
}

struct error *indirect_function_resolve(struct space *space, const struct loaded_module *loaded,
                                        const struct elf_symbol *symbol, uint64_t *address)
{
    const struct question question = {space, loaded, symbol};
    const struct loaded_module *modules;
    const size_t count = space_modules(space, &modules);

    if (ask_module(&question, loaded, address))
        return NULL;
    for (size_t i = 0; i < count; i++)
        if (ask_module(&question, &modules[i], address))
            return NULL;
    AUTO_FREE char *name = text_printable(symbol->name);
    return error_new(ERROR_NOT_FOUND,
                     "%s is an indirect function, and the dynamic linker has not chosen its code "
                     "yet; start the program with LD_BIND_NOW=1",
                     name);
}
