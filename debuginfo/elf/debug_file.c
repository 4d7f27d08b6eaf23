/* Finds a module's debug info: in the file itself, in a separate file, or on a debuginfod server.
 * Each path is tried under the target's root and then under ours. A file is used only if its build
 * id or checksum matches. */
#include <elfutils/libdwelf.h>
#include <string.h>
#include <zlib.h>

#include "base/text.h"
#include "debuginfo/elf/debian_hint.h"
#include "debuginfo/elf/debuginfod.h"
#include "debuginfo/elf/files.h"
#include "debuginfo/elf/module_internal.h"

enum { MAX_BUILD_ID = 64 };

struct search {
    int root;
    struct span build_id;
    GElf_Word checksum; /* the CRC of the debug file; used only if there is no build id */
    struct image *found;
};

static void try_file(struct search *search, int fd)
{
    AUTO(image_free) struct image *image = image_open(fd);

    if (image && (search->build_id.size
                      ? span_equal(search->build_id, image_build_id(image))
                      : crc32_z(0, image->file.bytes, image->file.size) == search->checksum))
        search->found = TAKE(image);
}

PRINTF_LIKE(2, 3) static void try_path(struct search *search, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *path = xvasprintf(format, arguments);
    va_end(arguments);
    if (!search->found && search->root >= 0)
        try_file(search, file_open(search->root, path));
    if (!search->found)
        try_file(search, file_open(-1, path));
}

static void try_build_id(struct search *search)
{
    char hex[2 * MAX_BUILD_ID + 1] = "";

    if (search->build_id.size < 2 || search->build_id.size > MAX_BUILD_ID)
        return;
    text_encode_hex(search->build_id.bytes, search->build_id.size, hex);
    try_path(search, DEBUG_DIRECTORY "/.build-id/%.2s/%s.debug", hex, hex + 2);
}

static void try_debuginfod(struct search *search, const struct module *module, const char *name)
{
    if (!search->found)
        try_file(search, debuginfod_fetch(module->debuginfod, search->build_id, name));
}

static char *directory_of(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? xstrndup(path, slash - path) : xstrdup(".");
}

static struct image *find_debug_file(const struct module *module)
{
    struct search search = {.root = module->root, .build_id = image_build_id(module->image)};
    const char *link = dwelf_elf_gnu_debuglink(module->image->elf, &search.checksum);

    try_build_id(&search);
    if (link) {
        AUTO_FREE char *directory = directory_of(module->path);

        /* If the link has the module's own name, the debug file must be in one of the other
         * directories. */
        if (strcmp(link, basename(module->path)) != 0)
            try_path(&search, "%s/%s", directory, link);
        try_path(&search, "%s/.debug/%s", directory, link);
        try_path(&search, DEBUG_DIRECTORY "%s/%s", directory, link);
    }
    try_debuginfod(&search, module, module->path);
    return search.found;
}

struct image *module_debug_image(struct module *module)
{
    if (!module->has_searched_debug_file && module->image && !image_has_dwarf(module->image))
        module->debug_file = find_debug_file(module);
    module->has_searched_debug_file = true;
    return module->debug_file ?: module->image;
}

static struct image *find_alt_file(const struct module *module, const char *name,
                                   struct span build_id)
{
    struct search search = {.root = module->root, .build_id = build_id};

    try_build_id(&search);
    if (name[0] == '/') {
        try_path(&search, "%s", name);
    } else {
        AUTO_FREE char *link =
            xasprintf("/proc/self/fd/%d", (module->debug_file ?: module->image)->fd);
        AUTO_FREE char *referrer = realpath(link, NULL);
        AUTO_FREE char *directory = directory_of(referrer ?: module->path);

        try_path(&search, "%s/%s", directory, name);
    }
    try_debuginfod(&search, module, name);
    return search.found;
}

/* Attaches the file into which dwz has moved the debug info that several files share. If it is
 * missing, the DWARF must not be used at all: libdw would then look for the file itself, and would
 * check neither its type nor its build id. */
static bool attach_alt_file(struct module *module, Dwarf *dwarf)
{
    const char *name;
    const void *id;
    const ssize_t size = dwelf_dwarf_gnu_debugaltlink(dwarf, &name, &id);

    if (size <= 0)
        return true;
    module->alt_file = find_alt_file(module, name, (struct span){id, size});

    Dwarf *alt = module->alt_file ? image_dwarf(module->alt_file) : NULL;
    if (!alt) {
        module->dwarf_problem = xasprintf("needs %s, which is missing or of another build", name);
        return false;
    }
    image_contents(module->alt_file, ".debug_info", NULL);
    dwarf_setalt(dwarf, alt);
    return true;
}

Dwarf *module_dwarf(struct module *module)
{
    if (module->has_searched_dwarf)
        return module->dwarf;
    module->has_searched_dwarf = true;
    struct image *image = module_debug_image(module);
    if (!image || !image_has_dwarf(image))
        return NULL;
    Dwarf *dwarf = image_dwarf(image);
    if (!dwarf)
        module->dwarf_problem = xasprintf("is damaged (%s); build it again", dwarf_errmsg(-1));
    else if (image_section(image, ".debug_sup",
                           /* Libdw would resolve its references in the wrong file. */
                           &(GElf_Shdr){0}))
        module->dwarf_problem = xstrdup("is in the form of dwz --dwarf-5; leave that option out");
    else if (attach_alt_file(module, dwarf))
        module->dwarf = dwarf;
    return module->dwarf;
}

void module_load_locations(struct module *module)
{
    if (module->loaded_locations || !module_dwarf(module))
        return;
    module->loaded_locations = true;
    image_contents(module_debug_image(module), ".debug_loclists", NULL);
    image_contents(module_debug_image(module), ".debug_loc", NULL);
}

bool module_lacks_debug_info(struct module *module)
{
    return !module_dwarf(module) || module->dwarf_problem;
}

struct error *module_missing_debug_info(struct module *module)
{
    AUTO_FREE char *path = text_printable(module->path);

    if (!module->image)
        return error_new(ERROR_NOT_FOUND, "%s cannot be read as an ELF file", path);
    if (module->dwarf_problem) {
        AUTO_FREE char *problem = text_printable(module->dwarf_problem);

        return error_new(ERROR_NOT_FOUND, "the debug info of %s %s", path, problem);
    }
    if (module->is_rebuilt)
        return error_new(ERROR_NOT_FOUND,
                         "%s has been replaced or deleted since it was loaded, so only the names "
                         "that it exports are known; restart the program",
                         path);
    if (module->image->header.e_shoff >= module->image->file.size)
        return error_new(ERROR_NOT_FOUND, "%s is cut short; copy or build it again", path);
    if (module->skips_package_hint)
        return error_new(ERROR_NOT_FOUND, "%s has no debug info", path);
    AUTO_FREE char *package = debian_debug_package(module->root, module->path);
    if (package)
        return error_new(ERROR_NOT_FOUND,
                         "%s has no debug info; install %s, or set DEBUGINFOD_URLS", path, package);
    return error_new(ERROR_NOT_FOUND, "%s has no debug info; build it with -g, and do not strip it",
                     path);
}
