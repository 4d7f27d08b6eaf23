/* A process's mappings, read once for as long as they stay the same. */
#pragma once

#include "base/proc.h"

struct maps_cache {
    int dir;
    UT_array *mappings; /* ascending, without paths; NULL if they have to be read again */
    uint64_t stack_start;
    bool has_kernel_rings; /* of io_uring or AIO, through which the kernel writes at any time */
};

/* False if they cannot be read. */
bool maps_cache_load(struct maps_cache *maps);
void maps_cache_forget(struct maps_cache *maps);

/* NULL if nothing is mapped there. It lasts until the next call. */
const struct mapping *maps_cache_find(struct maps_cache *maps, uint64_t address);

/* The lowest mapping that starts above the address, or NULL. It lasts until the next call. */
const struct mapping *maps_cache_next(struct maps_cache *maps, uint64_t address);

/* An address for a mapping of ours that is out of the program's way. */
uint64_t maps_cache_unused_address(struct maps_cache *maps);
