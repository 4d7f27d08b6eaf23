/* Turns the bytes that one instruction or system call touched into one hit for each watch. */
#pragma once

#include "daemon/engine/pages/condition_words.h"
#include "daemon/engine/pages/protection.h"

/* A range that an instruction or a system call has accessed, or may have. */
struct touch {
    uint64_t address, size;
    uint32_t flags;      /* HIT_READ, HIT_WRITE, HIT_UNCERTAIN */
    bool may_write;      /* it counts as written only if its bytes have changed */
    uint64_t doubt_from; /* if not 0, a read may not have reached this address */
    /* HIT_READ, HIT_WRITE: what may have happened anywhere in the range that was not closed to it.
     * That makes an uncertain hit for a probe that has no other. */
    uint32_t doubtful;
};

/* It is empty while `end` is 0. */
struct range {
    uint64_t start, end;
};

struct touched_ranges {
    struct range read, written, changed, in_doubt;
    uint32_t flags, doubtful;
    bool is_surely_read;
};

/* A probe's `data`. */
struct probe_data {
    struct touched_ranges ranges; /* empty except during hits_report */
    struct condition_words words;
    bool is_copy;            /* another process in the address space had the same probe first */
    uint64_t change_told_at; /* 1 more than its `traps` at the last notice of an unseen change */
};

/* Sets up the probe's `data`, which the caller frees. It fails if the condition is too large. */
MUST_USE struct error *hits_prepare(struct probe *probe);

/* Reports a hit for each probe that the touches overlap, and returns false if there is none.
 * Written pages must have been acquired before the access. `accessor` is the process of the trap's
 * thread. */
bool hits_report(struct protection_table *table, const struct target *accessor,
                 const struct trap *trap, const struct touch *touches, size_t count);

/* Call this for a new probe with each other process in its address space. If that process watches
 * the same bytes, the new probe reports only the accesses of its own process. */
void hits_note_copy(struct probe *probe, const struct target *other);

/* Whether any probe overlaps the bytes. */
bool is_watched(const struct protection_table *table, uint64_t address, uint64_t size);
