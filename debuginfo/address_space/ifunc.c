/* Finds the implementation that an indirect function (ifunc) has been resolved to. Running its
 * resolver would disturb the target, so the answer is read from a GOT entry that the dynamic linker
 * has filled in. */
#include "debuginfo/address_space/ifunc.h"

#include <string.h>

#include "base/text.h"
#include "debuginfo/address_space/space_internal.h"
#include "debuginfo/elf/relocations.h"

struct ifunc_search {
    struct address_space *space;
    const struct loaded_module *owner;
    const struct elf_symbol *symbol;
    const struct loaded_module *user; /* the module whose relocations are being searched */
    uint64_t implementation;
};

/* Reads the GOT entry at `slot`. False if it has not been bound yet, which shows in that it points
 * to a PLT stub, the resolver or another module. */
static bool read_bound_entry(const struct ifunc_search *search, uint64_t slot, uint64_t *address)
{
    const struct arch *arch = search->space->arch;
    const struct image *image = search->owner->module->image;
    uint8_t bytes[8];

    if (!memory_read(&search->space->memory, slot, bytes, arch->word_size))
        return false;
    /* Where the ABI has function descriptors, a PLT entry holds a copy of the descriptor, and a GOT
     * entry points to it. */
    const uint64_t bias = search->owner->bias;
    const uint64_t code =
        image_code_of(image, bytes_load(bytes, arch->word_size, arch->big_endian) - bias) + bias;
    const struct region *region = address_space_region_at(search->space, code);
    *address = code - bias;
    return region && region->loaded.module &&
           (region->loaded.module == search->owner->module ||
            !strcmp(region->loaded.module->path, "[vdso]")) &&
           *address != search->symbol->address && !image_is_stub(image, *address);
}

/* Checks whether a relocation is for the wanted function, and bound. Inside the function's own
 * module it names the resolver's address; elsewhere it names the symbol. */
static bool check_relocation(const struct relocation *relocation, void *context)
{
    struct ifunc_search *search = context;
    const struct module *user = search->user->module;

    return (relocation->symbol
                ? !strcmp(relocation->symbol, search->symbol->name)
                : user == search->owner->module &&
                      image_code_of(user->image, relocation->value) == search->symbol->address) &&
           read_bound_entry(search, relocation->address + search->user->bias,
                            &search->implementation);
}

struct error *ifunc_resolve(struct address_space *space, const struct loaded_module *loaded,
                            const struct elf_symbol *symbol, uint64_t *address)
{
    struct ifunc_search search = {space, loaded, symbol, .user = loaded};
    const struct loaded_module *modules;
    const size_t count = address_space_modules(space, &modules);

    for (size_t i = 0; i <= count; i++) {
        search.user = i ? &modules[i - 1] : loaded;
        if (relocations_visit(search.user->module->image, check_relocation, &search)) {
            *address = search.implementation;
            return NULL;
        }
    }

    AUTO_FREE char *name = text_printable(symbol->name);
    return error_new(ERROR_NOT_FOUND,
                     "%s is an indirect function, and the dynamic linker has not chosen its code "
                     "yet; start the program with LD_BIND_NOW=1",
                     name);
}
