/* From the bytes that one instruction or system call touched, to one hit for each watch. */
#pragma once

#include "daemon/engine/pages/protection.h"

struct touch {
    uint64_t address, size;
    uint32_t flags; /* HIT_READ, HIT_WRITE, HIT_UNCERTAIN */
    bool may_write; /* only a change of the bytes would show it */
};

/* Sets the probe's `data`, which the caller frees. */
MUST_USE struct error *hits_prepare(struct probe *probe);

/* Written pages have been held since before the access. `accessor` is the process of the trap's
 * thread. False if no watch was touched. */
bool hits_report(struct protection_table *table, const struct target *accessor,
                 const struct trap *trap, const struct touch *touches, size_t count);

/* Call for a new probe, with each other process in its address space. */
void hits_note_copy(struct probe *probe, const struct target *other);

/* Whether any watch has some of the bytes. */
bool is_watched(const struct protection_table *table, uint64_t address, uint64_t size);
