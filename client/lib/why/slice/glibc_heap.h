/* Checks the structures of glibc's malloc, to find the words that may have been overwritten. */
#pragma once

#include "client/lib/why/slice/lead.h"

/* Adds a lead for each such word, the likeliest first. A wrong size misleads the check about all
 * that follows it, so only a watch can tell which of them is at fault. */
void glibc_heap_find_damage(struct snapshot *snapshot, struct leads *leads);

/* Adds leads for the sizes of the chunk that holds the block at `pointer`, and of the next one. */
void glibc_heap_add_headers(struct snapshot *snapshot, uint64_t pointer, struct leads *leads);
