/* Reads the modules' dynamic sections to tell which libraries can be unloaded and what they
 * import. */
#include "debuginfo/address_space/module_lifetime.h"

#include <gelf.h>

#include "debuginfo/elf/symbol_table.h"

struct table {
    Elf *elf;
    Elf_Data *entries; /* NULL if there is no such section */
    size_t strings;
};

static struct table find_table(struct module *module, unsigned type)
{
    struct table table = {.elf = module_elf(module)};
    GElf_Shdr header;

    for (Elf_Scn *section = NULL; table.elf && (section = elf_nextscn(table.elf, section));)
        if (gelf_getshdr(section, &header) && header.sh_type == type) {
            table.entries = elf_getdata(section, NULL);
            table.strings = header.sh_link;
            break;
        }
    return table;
}

/* Appends to `queue` the index of each module that the module `from` names in DT_NEEDED, unless
 * `reached` already marks it. */
static void reach_needed(const struct loaded_module *modules, size_t count, size_t from,
                         bool *reached, UT_array *queue)
{
    const struct table table = find_table(modules[from].module, SHT_DYNAMIC);
    GElf_Dyn entry;

    for (int i = 0; gelf_getdyn(table.entries, i, &entry); i++) {
        const char *name = entry.d_tag == DT_NEEDED
                               ? elf_strptr(table.elf, table.strings, entry.d_un.d_val)
                               : NULL;

        for (size_t other = 0; name && other < count; other++)
            if (!reached[other] && module_is_called(modules[other].module, basename(name))) {
                reached[other] = true;
                array_push(queue, &other);
            }
    }
}

enum module_lifetime module_lifetime_of(struct address_space *space, const struct module *module)
{
    const struct loaded_module *modules;
    const size_t count = address_space_modules(space, &modules);

    if (!module || !count || modules[0].module == module)
        return LIFETIME_PROGRAM;

    AUTO_FREE bool *reached = xcalloc(count, sizeof *reached);
    AUTO(array_free) UT_array *queue = ARRAY_NEW(size_t);
    array_push(queue, &(size_t){0});
    for (size_t i = 0; i < utarray_len(queue); i++) {
        const size_t next = ARRAY_DATA(size_t, queue)[i];

        if (modules[next].module == module)
            return LIFETIME_PERMANENT;
        reach_needed(modules, count, next, reached, queue);
    }
    return LIFETIME_UNLOADABLE;
}

enum module_lifetime module_lifetime_at(struct address_space *space, uint64_t address)
{
    struct loaded_module loaded;

    return module_lifetime_of(
        space, address_space_module_at(space, address, &loaded) ? loaded.module : NULL);
}

bool module_is_loaded(struct address_space *space, const struct module *module)
{
    uint64_t bias;

    return !module || address_space_module_bias(space, module, &bias);
}

static bool imports(struct module *module, const char *const *names)
{
    const struct table table = find_table(module, SHT_DYNSYM);
    GElf_Sym symbol;

    for (int i = 0; gelf_getsym(table.entries, i, &symbol); i++) {
        const char *name = symbol.st_shndx == SHN_UNDEF
                               ? elf_strptr(table.elf, table.strings, symbol.st_name)
                               : NULL;

        for (const char *const *wanted = names; name && *wanted; wanted++)
            if (!strcmp(name, *wanted))
                return true;
    }
    return false;
}

bool modules_import(struct address_space *space, const char *const *names)
{
    const struct loaded_module *modules;
    const size_t count = address_space_modules(space, &modules);

    for (size_t i = 0; i < count; i++)
        if (imports(modules[i].module, names))
            return true;
    return false;
}

bool modules_may_dlopen(struct address_space *space)
{
    return modules_import(space, (const char *const[]){"dlopen", "dlmopen", NULL});
}
