/* The inside of a space. */
#pragma once

#include "debuginfo/elf/module_internal.h"

enum space_part { PART_ROWS, PART_TAIL_CALLS, PART_FRAMES, SPACE_PART_COUNT };

/* A mapping of code, or one that placed a module. */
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
    struct perf_map *jitted; /* NULL without a process */

    UT_array *regions; /* ascending */
    UT_array *modules; /* struct loaded_module in search order; NULL until asked for */
    UT_array *images;  /* struct range, whose values are indexes of regions; likewise */
    uint64_t generation;
    struct module_slot parts[SPACE_PART_COUNT]; /* caches by address, dropped at each change */
};

/* As address_space_map, for a module that the caller has found. */
void address_space_map_module(struct address_space *space, const struct mapping *mapping,
                              struct module *module);

/* Maps all its code. */
void address_space_place_module(struct address_space *space, struct module *module, uint64_t bias);

/* The region that holds `address`, or NULL. */
const struct region *address_space_region_at(const struct address_space *space, uint64_t address);
