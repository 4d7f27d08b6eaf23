/* The dynamic linker's list of what it has loaded, read from the target. */
#pragma once

#include "debuginfo/address_space/address_space.h"

/* Addresses in the target. */
struct link_map {
    uint64_t address, list; /* of this struct link_map, and of its struct r_debug */
    uint64_t bias, name, dynamic;
};

/* Of struct link_map, the program first; empty until the dynamic linker has run. The caller frees
 * it. `has_namespaces`, which may be NULL, says that dlmopen has made other lists. */
NEVER_NULL UT_array *link_map_read(const struct address_space *space, const struct memory *memory,
                                   bool *has_namespaces);
