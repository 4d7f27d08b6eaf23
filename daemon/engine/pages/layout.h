/* A process's mappings, read once for as long as they stay the same. */
#pragma once

#include "base/proc.h"

struct layout {
    int dir;
    UT_array *mappings;    /* ascending, without paths; NULL if they have to be read again */
    bool has_kernel_rings; /* of io_uring or AIO, through which the kernel writes at any time */
};

/* False if they cannot be read. */
bool layout_load(struct layout *layout);
void layout_forget(struct layout *layout);

/* NULL if nothing is mapped there. It lasts until the next call. */
const struct mapping *layout_find(struct layout *layout, uint64_t address);

/* An address that is as far from any mapping as can be. */
uint64_t layout_quiet_place(struct layout *layout);
