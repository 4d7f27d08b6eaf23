/* A cache of /proc/PID/maps, which is read again only after maps_cache_forget. */
#pragma once

#include "base/proc.h"

struct maps_cache {
    int dir;
    UT_array *mappings; /* ascending, without paths; NULL if they have to be read again */
    uint64_t stack_start;
    bool has_kernel_rings; /* of io_uring or AIO, through which the kernel may write at any time */
};

/* Reads the mappings unless they are cached. False if they cannot be read. */
bool maps_cache_load(struct maps_cache *maps);
/* Frees the cached mappings. Call it whenever they may have changed. */
void maps_cache_forget(struct maps_cache *maps);

/* Returns the mapping at the address, or NULL. The result is valid until maps_cache_forget. */
const struct mapping *maps_cache_find(struct maps_cache *maps, uint64_t address);

/* The same for the lowest mapping that starts above the address. */
const struct mapping *maps_cache_next(struct maps_cache *maps, uint64_t address);

/* Returns an address for a mapping of debugd's own, which the program is unlikely to want. */
uint64_t maps_cache_unused_address(struct maps_cache *maps);
