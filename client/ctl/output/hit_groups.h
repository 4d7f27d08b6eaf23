/* Hits gathered by watch and stack. */
#pragma once

#include "base/array.h"
#include "base/text.h"
#include "client/lib/hit/hit.h"

enum { GROUP_VALUES_MAX = 4 };

struct hit_group_key {
    const struct watch *watch;
    uint64_t stack;
};

struct hit_group {
    struct hit_group_key key;
    uint64_t count;
    uint64_t shown_as; /* the hit that printed this stack, or 0 */

    /* Only where the details are kept. */
    struct hit *first;
    struct hit *suspect; /* the first that went out of bounds, or else as another type; or NULL */
    size_t value_count;
    char *values[GROUP_VALUES_MAX]; /* the first distinct ones */
    UT_string last;
    bool has_more_values, has_more_fields, is_uncertain;

    UT_hash_handle hh;
};

struct hit_groups {
    bool keeps_details;
    bool is_full; /* without details there is a limit, and some stacks were left out */
    struct hit_group *table;
};

/* Counts the hit. NULL if there is no room for its site. */
struct hit_group *hit_groups_add(struct hit_groups *groups, const struct hit *hit);
struct hit_group *hit_groups_find(const struct hit_groups *groups, const struct hit *hit);
/* Of struct hit_group *, the most frequent first. */
NEVER_NULL UT_array *hit_groups_ranked(const struct hit_groups *groups);
void hit_groups_clear(struct hit_groups *groups);
