/* The memory of a traced process, and the software breakpoints in it. */
#pragma once

#include "arch/arch.h"
#include "base/error.h"

struct breakpoints;

/* Opens the memory of the process at `dir`. If that fails, so does every access. */
struct breakpoints *breakpoints_new(const struct arch *arch, int dir);
/* For another process that runs in the same memory. */
struct breakpoints *breakpoints_share(struct breakpoints *set);
/* The last user's call restores the code. */
void breakpoints_free(struct breakpoints *set);
/* Restores the code in `copy`, which fork made of `original`. */
void breakpoints_clean_copy(const struct breakpoints *original, const struct breakpoints *copy);

/* Insertions at one address are counted. False if the code cannot be written. */
bool breakpoints_insert(struct breakpoints *set, uint64_t address);
void breakpoints_remove(struct breakpoints *set, uint64_t address);
/* Puts the real instruction back for a moment, and the breakpoint again. */
void breakpoints_lift(const struct breakpoints *set, uint64_t address, bool lifted);

bool breakpoints_any(const struct breakpoints *set);
bool breakpoints_has(const struct breakpoints *set, uint64_t address);
/* Whether a trap at `address` was ours, though the breakpoint may have been removed since. */
bool breakpoints_caused_trap(const struct breakpoints *set, uint64_t address);

/* These act as if there were no breakpoints. */
struct memory breakpoints_memory(const struct breakpoints *set);
bool breakpoints_write(const struct breakpoints *set, uint64_t address, const uint8_t *bytes,
                       size_t size);
