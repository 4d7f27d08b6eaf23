/* Reads the dynamic linker's list of loaded objects from the target's memory. */
#pragma once

#include "debuginfo/address_space/address_space.h"

/* One entry of the list. All fields are addresses in the target. */
struct link_map {
    uint64_t address, list; /* of the entry itself, and of the struct r_debug that heads its list */
    uint64_t bias, name, dynamic;
};

/* Returns an array of struct link_map, with the program first. It is empty until the dynamic linker
 * has run. The caller frees it. `has_namespaces` may be NULL; it is set if dlmopen has made further
 * lists. */
NEVER_NULL UT_array *link_map_read(const struct address_space *space, const struct memory *memory,
                                   bool *has_namespaces);

enum link_map_state {
    LINK_MAP_UNKNOWN,  /* no struct r_debug was found */
    LINK_MAP_CHANGING, /* the linker has not started yet, or is adding or removing libraries */
    LINK_MAP_CONSISTENT,
};

enum link_map_state link_map_state(const struct address_space *space, const struct memory *memory);
