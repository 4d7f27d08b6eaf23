/* Rows, chosen among the unwinders and cached by pc in the form that is quickest to apply. */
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
    struct cached_rules *last_caller; /* most likely the next one too, which spares a look-up */
    const struct cached_rules *tail_caller; /* that `tail_calls` are for */
    const struct tail_calls *tail_calls;
    bool is_in_code, has_row, is_signal_frame, is_inferred;
    int8_t is_after_call; /* -1 until asked */
    uint8_t rule_count;
    uint64_t address_mask; /* of the return address */
    uint64_t kept;         /* registers that the caller has as they are */
    struct rule cfa, return_address;
    UT_hash_handle hh;
    struct rule rules[];
};

/* Lives until the space next changes. */
NEVER_NULL struct cached_rules *rule_cache_find(struct address_space *space,
                                                const struct rule_key *key);

/* Whether a call could have left this return address. */
bool rule_cache_is_after_call(struct address_space *space, struct cached_rules *site);

/* Sets the site's `tail_calls` to those between it and `caller`. */
void rule_cache_find_tail_calls(struct address_space *space, struct cached_rules *site,
                                const struct cached_rules *caller);
