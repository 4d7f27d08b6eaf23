/* Opens an ELF file without a process, and lists its functions. */
#include "debuginfo/address_space/program_file.h"

#include <string.h>

#include "base/text.h"
#include "debuginfo/address_space/space_internal.h"
#include "debuginfo/address_space/symbols.h"
#include "debuginfo/elf/files.h"
#include "debuginfo/elf/symbol_table.h"

struct error *program_open(struct module_cache *cache, const char *path, struct program *program)
{
    AUTO_FREE char *shown = text_printable(path);
    AUTO_FREE char *absolute = realpath(path, NULL);

    *program = (struct program){0};
    if (!absolute || access(absolute, R_OK))
        return error_errno("cannot open %s", shown);
    program->module = module_cache_add(cache, file_open(-1, path), absolute, -1);

    const struct image *image = program->module->image;
    if (!image)
        return error_new(ERROR_INVALID, "%s is not an ELF file", shown);
    if (image->header.e_type != ET_EXEC && image->header.e_type != ET_DYN)
        return error_new(ERROR_INVALID,
                         "%s is not linked: give a program, a shared library or a vmlinux", shown);
    const struct arch *arch =
        arch_find(image->header.e_machine, image->word_size, image->big_endian);
    if (!arch)
        return error_new(ERROR_UNSUPPORTED, "%s is for an architecture that is not supported",
                         shown);
    if (!module_dwarf(program->module))
        return module_missing_debug_info(program->module);
    if (!image_section(image, ".text", &(GElf_Shdr){0}))
        return error_new(
            ERROR_INVALID,
            "%s holds no code: give the program itself, and its debug file will be found", shown);
    program->space = address_space_new(cache, arch, -1);
    address_space_place_module(program->space, program->module, 0);
    return NULL;
}

static bool is_called(const char *symbol, const char *name)
{
    const size_t length = strlen(name);

    return !strncmp(symbol, name, length) && (!symbol[length] || strchr(".(@ ", symbol[length]));
}

static int compare_starts(const void *first, const void *second)
{
    const struct program_function *a = first, *b = second;

    return (a->start > b->start) - (a->start < b->start);
}

struct error *program_find_functions(const struct program *program, const char *name,
                                     UT_array *functions)
{
    AUTO(array_free) UT_array *found = ARRAY_NEW(struct program_function);
    struct module *module = program->module;
    struct symbol symbol;
    uint64_t done = 0;

    for (int source = 0; source < SYMBOLS_SOURCE_COUNT; source++) {
        UT_array *symbols = module_symbols(module, source);

        ARRAY_FOREACH (struct elf_symbol, each, symbols)
            if (elf_symbol_is_function(each) && (!name || is_called(each->name, name) ||
                                                 is_called(elf_symbol_name(module, each), name)))
                array_push(found,
                           &(struct program_function){elf_symbol_name(module, each), each->address,
                                                      each->address + each->size});
    }
    if (name && !utarray_len(found)) {
        TRY(symbols_find(program->space, name, &symbol));
        if (!symbol.is_function)
            return error_new(ERROR_INVALID, "%s is not a function", name);
        array_push(found, &(struct program_function){symbol.name, symbol.address,
                                                     symbol.address + symbol.size});
    }
    if (utarray_len(found))
        utarray_sort(found, compare_starts);
    ARRAY_FOREACH (const struct program_function, function, found) {
        if (function->start >= done && function->end > function->start) {
            array_push(functions, function);
            done = function->end;
        }
    }
    return NULL;
}
