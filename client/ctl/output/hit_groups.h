/* Hits gathered by watch and stack. */
#pragma once

#include "base/array.h"
#include "base/text.h"
#include "client/lib/hit/hit.h"

enum { SITE_VALUES_MAX = 4 };

struct site_key {
    const struct watch *watch;
    uint64_t stack;
};

struct site {
    struct site_key key;
    uint64_t count;
    uint64_t shown_as; /* the hit that printed this stack, or 0 */

    /* Only where the details are kept. */
    struct hit *first;
    struct hit *suspect; /* the first that went out of bounds, or else as another type; or NULL */
    size_t value_count;
    char *values[SITE_VALUES_MAX]; /* the first distinct ones */
    UT_string last;
    bool has_more_values, has_more_fields, is_uncertain;

    UT_hash_handle hh;
};

struct sites {
    bool keeps_details;
    bool is_full; /* without details there is a limit, and some stacks were left out */
    struct site *table;
};

/* Counts the hit. NULL if there is no room for its site. */
struct site *sites_add(struct sites *sites, const struct hit *hit);
struct site *sites_find(const struct sites *sites, const struct hit *hit);
/* Of struct site *, the most frequent first. */
NEVER_NULL UT_array *sites_ranked(const struct sites *sites);
void sites_clear(struct sites *sites);
