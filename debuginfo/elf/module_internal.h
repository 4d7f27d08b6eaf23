/* The fields of a module, for the files of debuginfo/ that compute and cache parts of it. */
#pragma once

#include <sys/stat.h>

#include "debuginfo/elf/image.h"
#include "debuginfo/elf/module.h"

enum module_part {
    PART_TYPE_INFERENCE,
    PART_TYPES,
    PART_LINES,
    PART_UNITS,
    PART_FUNCTION_SEARCHES,
    PART_SPLIT_UNITS,
    PART_PARENTS,
    PART_SYMBOLS,
    PART_CFI,
    PART_MACROS,
    PART_COUNT,
};

struct module {
    char *path;
    int root; /* the root directory of the process that first mapped it, or -1; the cache owns it */
    struct stat identity; /* of the file */
    struct image *image;  /* NULL if unreadable, or not ELF */
    bool is_executable;
    bool is_rebuilt;               /* the image was put together from the target's memory */
    struct debuginfod *debuginfod; /* the cache owns it */
    bool skips_package_hint;       /* see address_space_skip_package_hint */

    struct image *debug_file, *alt_file;
    struct image *embedded_file; /* from .gnu_debugdata */
    bool has_searched_debug_file, has_searched_dwarf, loaded_locations;
    Dwarf *dwarf;
    unsigned languages;  /* a bit for each language of its units; 0 until they have been listed */
    char *dwarf_problem; /* why debug info that exists cannot be used */

    struct cached_part parts[PART_COUNT];
    UT_array *strings;
    struct module *next;
};

/* Returns the cache's module for an open file, and takes over `fd`. Pass -1 if the file could not
 * be opened. */
NEVER_NULL struct module *module_cache_add(struct module_cache *cache, int fd, const char *path,
                                           int root);
/* Opens the root directory of a process, or returns -1. The cache owns the descriptor. */
int module_cache_root(struct module_cache *cache, int proc_dir);

/* Takes over a string, which is then freed with the module. */
const char *module_keep(struct module *module, char *text);

/* Computes the load bias from a mapping. False if this mapping does not show it reliably. */
bool module_bias_from(const struct module *module, const struct mapping *mapping, uint64_t *bias);

/* Whether the file has been written to since it was opened. */
bool module_file_has_changed(const struct module *module);
/* Whether the memory at this mapping holds another build than the module's file. `proc_dir` is the
 * target's. It is false if the memory cannot be read. */
bool module_differs_from_memory(const struct module *module, const struct mapping *mapping,
                                int proc_dir);

/* The file that has the DWARF and the full symbol table: the module's own, or a separate one. */
struct image *module_debug_image(struct module *module);
