/* Reads and writes the memory of a traced process, and keeps the software breakpoints in it. One
 * set belongs to one address space, and counts its references. */
#pragma once

#include "arch/arch.h"
#include "base/error.h"

struct breakpoints;

/* Opens the memory of the process whose /proc directory is `dir`. If that fails, so does every
 * later access. */
struct breakpoints *breakpoints_new(const struct arch *arch, int dir);
/* Whether the set has no memory, as after an exec. */
bool breakpoints_are_stale(const struct breakpoints *set);
/* Returns another reference, for a process that runs in the same memory. */
struct breakpoints *breakpoints_share(struct breakpoints *set);
/* Drops a reference. Dropping the last one restores the code. NULL is allowed. */
void breakpoints_free(struct breakpoints *set);
/* Removes the breakpoints from `copy`, the memory that fork has made from `original`. */
void breakpoints_clean_copy(const struct breakpoints *original, const struct breakpoints *copy);

/* A breakpoint stays until it has been removed as often as it was inserted. Inserting returns false
 * if the code cannot be written. */
bool breakpoints_insert(struct breakpoints *set, uint64_t address);
void breakpoints_remove(struct breakpoints *set, uint64_t address);
/* With `lifted`, puts the real instruction back so that a thread can run it. Without, puts the
 * breakpoint back. It does nothing where there is no breakpoint. */
void breakpoints_lift(const struct breakpoints *set, uint64_t address, bool lifted);

bool breakpoints_any(const struct breakpoints *set);
bool breakpoints_has(const struct breakpoints *set, uint64_t address);
/* Whether a trap at `address` was ours, though the breakpoint may have been removed since. */
bool breakpoints_caused_trap(const struct breakpoints *set, uint64_t address);

/* These read and write the memory as if there were no breakpoints in it. */
struct memory breakpoints_memory(const struct breakpoints *set);
bool breakpoints_write(const struct breakpoints *set, uint64_t address, const uint8_t *bytes,
                       size_t size);
