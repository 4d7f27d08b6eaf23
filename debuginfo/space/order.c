/* The order in which the dynamic linker searches modules. */
#include "debuginfo/space/state.h"

enum { MAX_LINKS = 1 << 13 };
/* Positions of words, in struct r_debug and in struct link_map. */
enum { DEBUG_FIRST_LINK = 1, LINK_BIAS = 0, LINK_NAME = 1, LINK_NEXT = 3 };

static uint64_t word_at(const struct space *space, uint64_t address, uint64_t position)
{
    const size_t size = space->arch->word_size;
    uint8_t bytes[8];

    if (!memory_read(&space->memory, address + position * size, bytes, size))
        return 0;
    return bytes_load(bytes, size, space->arch->big_endian);
}

/* The dynamic linker leaves the head of its list in the program's DT_DEBUG entry. */
static uint64_t first_link(const struct space *space, const struct loaded_module *program)
{
    const struct image *image = program->module->image;
    Elf_Data *entries = image_dynamic_entries(image);
    GElf_Dyn entry;

    for (int i = 0; gelf_getdyn(entries, i, &entry) && entry.d_tag != DT_NULL; i++) {
        if (entry.d_tag != DT_DEBUG)
            continue;
        const uint64_t dynamic = image_segment(image, PT_DYNAMIC)->p_vaddr + program->bias;
        return word_at(space, word_at(space, dynamic, 2 * (uint64_t)i + 1), DEBUG_FIRST_LINK);
    }
    return 0;
}

UT_array *space_links(const struct space *space, const struct loaded_module *program)
{
    UT_array *links = ARRAY_NEW(struct link);

    for (uint64_t at = first_link(space, program); at && utarray_len(links) < MAX_LINKS;
         at = word_at(space, at, LINK_NEXT))
        array_push(links,
                   &(struct link){word_at(space, at, LINK_BIAS), word_at(space, at, LINK_NAME)});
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

static void list_modules(struct space *space)
{
    const struct region *regions = ARRAY_DATA(const struct region, space->regions);
    const size_t count = utarray_len(space->regions);

    space->modules = ARRAY_NEW(struct loaded_module);
    for (size_t i = 0; i < count && !utarray_len(space->modules); i++)
        if (regions[i].loaded.module && regions[i].loaded.module->is_executable)
            append_once(space->modules, &regions[i].loaded);

    const struct loaded_module *program = utarray_front(space->modules);
    AUTO(array_free)
    UT_array *links = program ? space_links(space, program) : ARRAY_NEW(struct link);
    ARRAY_FOREACH (const struct link, link, links)
        for (size_t i = 0; i < count; i++)
            if (regions[i].loaded.bias == link->bias)
                append_once(space->modules, &regions[i].loaded);
    /* For those that the list lacks: the kernel hands out addresses from the top down. */
    for (size_t i = count; i-- > 0;)
        append_once(space->modules, &regions[i].loaded);
}

size_t space_modules(struct space *space, const struct loaded_module **modules)
{
    if (!space->modules)
        list_modules(space);
    *modules = ARRAY_DATA(const struct loaded_module, space->modules);
    return utarray_len(space->modules);
}
