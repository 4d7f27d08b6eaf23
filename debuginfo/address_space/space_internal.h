/* The fields of an address space, for the files of debuginfo/ that keep caches in it. */
#pragma once

#include "debuginfo/address_space/address_space.h"
#include "debuginfo/elf/module_internal.h"

enum space_part { PART_ROWS, PART_TAIL_CALLS, PART_FRAMES, SPACE_PART_COUNT };

/* A mapping that holds code, or that showed where a module is loaded. */
struct region {
    uint64_t start, end;
    struct loaded_module loaded; /* no module for code that no ELF file holds */
};

static inline bool region_has_file(const struct region *region)
{
    return region->loaded.module && region->loaded.module->image;
}

struct address_space {
    struct module_cache *cache;
    const struct arch *arch;
    int proc_dir;
    int root;                /* the cache owns it */
    struct memory memory;    /* the target's */
    struct perf_map *jitted; /* names of generated code; NULL if there is no process */

    UT_array *regions; /* ascending */
    UT_array *modules; /* struct loaded_module in search order; NULL until asked for */
    /* A struct range for each segment, with its region's index. NULL until it is needed. */
    UT_array *images;
    uint64_t generation;
    /* Caches keyed by address, dropped whenever a region changes. */
    struct cached_part parts[SPACE_PART_COUNT];
};

/* Like address_space_map, for a mapping whose module the caller has already found. */
void address_space_map_module(struct address_space *space, const struct mapping *mapping,
                              struct module *module);

/* Maps all the code of a module at the given load bias. */
void address_space_place_module(struct address_space *space, struct module *module, uint64_t bias);

/* The region that holds `address`, or NULL. */
const struct region *address_space_region_at(const struct address_space *space, uint64_t address);
