/* A process's mappings, read once for as long as they stay the same. */
#pragma once

#include "base/proc.h"

struct layout {
    int dir;
    UT_array *mappings; /* ascending, without paths; NULL if they have to be read again */
    uint64_t stack_start;
    bool has_kernel_rings; /* of io_uring or AIO, through which the kernel writes at any time */
};

/* False if they cannot be read. */
bool layout_load(struct layout *layout);
void layout_forget(struct layout *layout);

/* NULL if nothing is mapped there. It lasts until the next call. */
const struct mapping *layout_find(struct layout *layout, uint64_t address);

/* The lowest mapping that starts above the address, or NULL. It lasts until the next call. */
const struct mapping *layout_next(struct layout *layout, uint64_t address);

/* An address for a mapping of ours that is out of the program's way. */
uint64_t layout_quiet_place(struct layout *layout);
