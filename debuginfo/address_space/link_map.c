/* Reads the dynamic linker's list of loaded objects, and orders the modules as it searches them. */
#include "debuginfo/address_space/link_map.h"

#include "debuginfo/address_space/space_internal.h"
#include "debuginfo/elf/symbol_table.h"

enum { MAX_LINKS = 1 << 13, RT_CONSISTENT = 0 };
/* Indexes of words in glibc's struct r_debug and struct link_map. */
enum { DEBUG_VERSION, DEBUG_FIRST_LINK, DEBUG_STATE = 3 };
enum { LINK_BIAS = 0, LINK_NAME, LINK_DYNAMIC, LINK_NEXT };

static uint64_t word_at(const struct arch *arch, const struct memory *memory, uint64_t address,
                        uint64_t position)
{
    uint8_t bytes[8];

    if (!memory_read(memory, address + position * arch->word_size, bytes, arch->word_size))
        return 0;
    return bytes_load(bytes, arch->word_size, arch->big_endian);
}

static const struct loaded_module *find_program(const struct address_space *space)
{
    ARRAY_FOREACH (const struct region, region, space->regions)
        if (region->loaded.module && region->loaded.module->is_executable)
            return &region->loaded;
    return NULL;
}

/* The dynamic linker leaves the address of its struct r_debug in the program's DT_DEBUG entry. */
static uint64_t read_dt_debug(const struct address_space *space, const struct memory *memory)
{
    const struct loaded_module *program = find_program(space);
    Elf_Data *entries = program ? image_dynamic_entries(program->module->image) : NULL;
    GElf_Dyn entry;

    for (int i = 0; entries && gelf_getdyn(entries, i, &entry) && entry.d_tag != DT_NULL; i++)
        if (entry.d_tag == DT_DEBUG)
            return word_at(space->arch, memory,
                           image_segment(program->module->image, PT_DYNAMIC)->p_vaddr +
                               program->bias,
                           2 * (uint64_t)i + 1);
    return 0;
}

/* DT_DEBUG is still 0 while the linker starts, and is missing if the linker is itself the command.
 * The symbol must be the linker's own, since a program's copy of `_r_debug` is stale. */
static uint64_t find_r_debug(const struct address_space *space, const struct memory *memory)
{
    const uint64_t address = read_dt_debug(space, memory);

    if (address)
        return address;
    ARRAY_FOREACH (const struct region, region, space->regions) {
        struct module *module = region->loaded.module;
        const struct elf_symbol *symbol = module && module_is_dynamic_linker(module)
                                              ? module_symbol_named(module, "_r_debug")
                                              : NULL;

        if (symbol)
            return symbol->address + region->loaded.bias;
    }
    return 0;
}

/* -1 if it cannot be read. */
static int64_t int_at(const struct arch *arch, const struct memory *memory, uint64_t address,
                      uint64_t position)
{
    uint8_t bytes[4];

    if (!memory_read(memory, address + position * arch->word_size, bytes, sizeof bytes))
        return -1;
    return (int64_t)bytes_load(bytes, sizeof bytes, arch->big_endian);
}

enum link_map_state link_map_state(const struct address_space *space, const struct memory *memory)
{
    const uint64_t debug = find_r_debug(space, memory);
    const int64_t version = debug ? int_at(space->arch, memory, debug, DEBUG_VERSION) : -1;

    if (version < 0)
        return LINK_MAP_UNKNOWN;
    return version && int_at(space->arch, memory, debug, DEBUG_STATE) == RT_CONSISTENT
               ? LINK_MAP_CONSISTENT
               : LINK_MAP_CHANGING;
}

UT_array *link_map_read(const struct address_space *space, const struct memory *memory,
                        bool *has_namespaces)
{
    const struct arch *arch = space->arch;
    const uint64_t list = find_r_debug(space, memory);
    UT_array *links = ARRAY_NEW(struct link_map);

    if (has_namespaces)
        *has_namespaces = list && int_at(arch, memory, list, DEBUG_VERSION) > 1;
    for (uint64_t at = list ? word_at(arch, memory, list, DEBUG_FIRST_LINK) : 0;
         at && utarray_len(links) < MAX_LINKS; at = word_at(arch, memory, at, LINK_NEXT))
        array_push(links, &(struct link_map){at, list, word_at(arch, memory, at, LINK_BIAS),
                                             word_at(arch, memory, at, LINK_NAME),
                                             word_at(arch, memory, at, LINK_DYNAMIC)});
    return links;
}

static void append_once(UT_array *modules, const struct loaded_module *loaded)
{
    if (!loaded->module || !loaded->module->image)
        return;
    ARRAY_FOREACH (const struct loaded_module, other, modules)
        if (other->module == loaded->module && other->bias == loaded->bias)
            return;
    array_push(modules, loaded);
}

static void list_modules(struct address_space *space)
{
    const struct region *regions = ARRAY_DATA(const struct region, space->regions);
    const size_t count = utarray_len(space->regions);

    space->modules = ARRAY_NEW(struct loaded_module);
    if (find_program(space))
        append_once(space->modules, find_program(space));
    AUTO(array_free) UT_array *links = link_map_read(space, &space->memory, NULL);
    ARRAY_FOREACH (const struct link_map, link, links)
        for (size_t i = 0; i < count; i++)
            if (regions[i].loaded.bias == link->bias)
                append_once(space->modules, &regions[i].loaded);
    /* Modules that the list lacks follow from the highest address down, which is the order in which
     * the kernel hands out addresses. */
    for (size_t i = count; i-- > 0;)
        append_once(space->modules, &regions[i].loaded);
}

size_t address_space_modules(struct address_space *space, const struct loaded_module **modules)
{
    if (!space->modules)
        list_modules(space);
    *modules = ARRAY_DATA(const struct loaded_module, space->modules);
    return utarray_len(space->modules);
}
