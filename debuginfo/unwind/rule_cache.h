/* Caches the unwind rules for each pc, in the form that is quickest to apply. */
#pragma once

#include <uthash.h>

#include "debuginfo/unwind/row.h"
#include "debuginfo/unwind/tail_calls.h"
#include "debuginfo/unwind/unwind.h"

struct rule_key {
    uint64_t pc;
    uint32_t method, is_return_address;
};

struct cached_rules {
    struct rule_key key;
    struct cached_rules *last_caller; /* the caller last time, which usually saves a look-up */
    const struct cached_rules *tail_caller; /* the caller for which `tail_calls` was computed */
    const struct tail_calls *tail_calls;
    bool is_in_code, has_row, is_signal_frame, is_inferred;
    int8_t is_after_call; /* -1 until asked */
    uint8_t rule_count;
    uint64_t address_mask; /* applied to the return address */
    uint64_t kept;         /* a bit for each register that has the same value in the caller */
    struct rule cfa, return_address;
    UT_hash_handle hh;
    struct rule rules[];
};

/* Returns the rules for a pc, computing them on first use. They are valid until the address space
 * next changes. */
NEVER_NULL struct cached_rules *rule_cache_find(struct address_space *space,
                                                const struct rule_key *key);

/* Whether the pc follows a call instruction, as a true return address does. */
bool rule_cache_is_after_call(struct address_space *space, struct cached_rules *cached);

/* Sets `tail_calls` to the tail calls that lie between this frame and `caller`. */
void rule_cache_find_tail_calls(struct address_space *space, struct cached_rules *cached,
                                const struct cached_rules *caller);
