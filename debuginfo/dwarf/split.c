/* Finds the file that holds the rest of a skeleton unit, and has libdw read it. libdw's own search
 * tries only two places, ignores the target's root, and would block on a FIFO. */
#include "debuginfo/dwarf/split.h"

#include <dwarf.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/hash.h"
#include "debuginfo/dwarf/die.h"
#include "debuginfo/elf/files.h"
#include "debuginfo/elf/module_internal.h"

/* The outcome for one skeleton. `full.addr` is NULL if nothing was found. */
struct split_unit {
    const Dwarf_CU *skeleton;
    Dwarf_Die full;
    UT_hash_handle hh;
};

struct search {
    int root;
    uint64_t unit_id; /* the hash that the skeleton and its full unit share */
    int fd;           /* of the file that was found, or -1 */
};

static void split_units_free(void *data)
{
    struct split_unit *units = data;

    HASH_FREE(units, free);
}

/* With -gsplit-dwarf=single, the object file has both the skeleton's sections and the .dwo ones,
 * and libdw would read the former. Returns a copy of the file in which they have no name, or -1. */
static int copy_without_skeleton(const struct image *image)
{
    AUTO_CLOSE int fd = memfd_create("dwo", MFD_CLOEXEC);
    const GElf_Word no_name = 0; /* sh_name starts a section header of either class */

    if (write(fd, image->file.bytes, image->file.size) != (ssize_t)image->file.size)
        return -1;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));) {
        const uint64_t at = image->header.e_shoff + elf_ndxscn(section) * image->header.e_shentsize;
        const char *name = image_section_name(image, section, &(GElf_Shdr){0});

        if (strstr(name, "debug_") && !strstr(name, ".dwo") &&
            pwrite(fd, &no_name, sizeof no_name, (off_t)at) < 0)
            return -1;
    }
    return TAKE_FD(fd);
}

static bool has_unit(int fd, uint64_t wanted)
{
    Dwarf *dwarf = dwarf_begin(fd, DWARF_C_READ);
    bool is_found = false;
    uint8_t type;
    uint64_t id;

    for (Dwarf_CU *unit = NULL;
         !is_found && !dwarf_get_units(dwarf, unit, &unit, NULL, NULL, NULL, NULL);)
        is_found = !dwarf_cu_info(unit, NULL, &type, NULL, NULL, &id, NULL, NULL) &&
                   type == DW_UT_split_compile && id == wanted;
    dwarf_end(dwarf);
    return is_found;
}

static void try_file(struct search *search, int opened)
{
    AUTO(image_free) struct image *image = image_open(opened);

    if (!image)
        return;
    AUTO_CLOSE int fd = image_has_dwarf(image) ? copy_without_skeleton(image)
                                               : fcntl(image->fd, F_DUPFD_CLOEXEC, 0);
    if (fd >= 0 && has_unit(fd, search->unit_id))
        search->fd = TAKE_FD(fd);
}

/* Tries `name` in `directory`, under the target's root and then under ours. */
static void try_path(struct search *search, const char *directory, const char *name)
{
    AUTO_FREE char *path = name[0] == '/' ? xstrdup(name) : xasprintf("%s/%s", directory, name);

    if (search->fd < 0 && search->root >= 0 && path[0] == '/')
        try_file(search, file_open(search->root, path));
    if (search->fd < 0)
        try_file(search, file_open(-1, path));
}

/* The compiler's directory is relative after -fdebug-prefix-map, and wrong if the build tree has
 * been moved. The top of that tree is then most likely our directory, or one above the module. */
static int find_file(const struct module *module, Dwarf_Die *skeleton, const char *name)
{
    const char *compiled_in = die_string(skeleton, DW_AT_comp_dir) ?: ".";
    AUTO_FREE char *compiled =
        name[0] == '/' ? xstrdup(name) : xasprintf("%s/%s", compiled_in, name);
    AUTO_FREE char *directory = xstrdup(module->path);
    struct search search = {module->root, .fd = -1};

    dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, NULL, &search.unit_id, NULL, NULL);
    try_path(&search, ".", compiled);
    try_path(&search, ".", name);
    for (char *slash; (slash = strrchr(directory, '/'));) {
        *slash = '\0';
        try_path(&search, directory, compiled);
        try_path(&search, directory, name);
        try_path(&search, directory, basename(name));
    }
    try_path(&search, DEBUG_DIRECTORY, name + (name[0] == '/'));
    return search.fd;
}

/* The string section that `name` points into, or NULL. */
static Elf_Scn *section_holding(const struct image *image, const char *name)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));) {
        const bool has_strings =
            strstr(image_section_name(image, section, &(GElf_Shdr){0}), "_str");
        const Elf_Data *data = has_strings ? elf_getdata(section, NULL) : NULL;

        if (data && data->d_buf && (uintptr_t)name - (uintptr_t)data->d_buf < data->d_size)
            return section;
    }
    return NULL;
}

/* libdw has no call that takes a .dwo file: it opens the one that the skeleton names. So for the
 * length of that one call, the string section is swapped for one in which the name is that of our
 * descriptor. With no descriptor, libdw finds nothing there, but may still find a .dwp package. */
static void link_file(struct image *image, Dwarf_Die *skeleton, const char *name, int fd,
                      Dwarf_Die *full)
{
    enum { PATH_ROOM = 32 };
    Elf_Scn *section = section_holding(image, name);
    /* libdw reads through one or the other, by its version. */
    Elf_Data *strings = elf_getdata(section, NULL), *raw = elf_rawdata(section, NULL);

    if (!strings || !raw)
        return;
    AUTO_FREE char *stand_in = xcalloc(strings->d_size + PATH_ROOM, 1);
    snprintf(stand_in + (name - (const char *)strings->d_buf), PATH_ROOM, "/proc/self/fd/%d", fd);

    void *const real = strings->d_buf, *const real_raw = raw->d_buf;
    strings->d_buf = raw->d_buf = stand_in;
    dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, full, NULL, NULL, NULL);
    strings->d_buf = real;
    raw->d_buf = real_raw;
}

static bool is_special_file(const char *path)
{
    struct stat status;

    return !stat(path, &status) && !S_ISREG(status.st_mode);
}

void split_unit_resolve(struct module *module, Dwarf_Die *unit)
{
    const char *name = die_string(unit, DW_AT_dwo_name) ?: die_string(unit, DW_AT_GNU_dwo_name);
    struct split_unit *units = module->parts[PART_SPLIT_UNITS].data, *split;

    if (!name)
        return;
    HASH_FIND_PTR(units, &unit->cu, split);
    if (!split) {
        AUTO_FREE char *package = xasprintf("%s.dwp", module->path);
        AUTO_CLOSE int fd = find_file(module, unit, name);

        split = NEW(struct split_unit);
        split->skeleton = unit->cu;
        if (!is_special_file(package))
            link_file(module_debug_image(module), unit, name, fd, &split->full);
        HASH_ADD_PTR(units, skeleton, split);
        module->parts[PART_SPLIT_UNITS] = (struct cached_part){units, split_units_free};
    }
    if (split->full.addr)
        *unit = split->full;
    else if (!module->dwarf_problem)
        module->dwarf_problem = xasprintf("needs %s, which is missing or of another build; a .dwp "
                                          "file can stand in for it from elfutils 0.191 on",
                                          name);
}
