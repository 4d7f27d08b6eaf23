/* Groups the hits that have the same watch and the same stack. The table owns its groups. */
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
    uint64_t shown_as; /* the number of the hit that printed this stack, or 0 */

    /* The rest is set only if the table has `keeps_details`. */
    struct hit *first;
    /* The first hit that was out of bounds, or else the first with `accessed_as`, or NULL. */
    struct hit *most_suspicious;
    size_t value_count;
    char *values[GROUP_VALUES_MAX]; /* the first distinct new values */
    UT_string last;
    bool has_more_values, has_more_fields, is_uncertain;

    UT_hash_handle hh;
};

struct hit_groups {
    bool keeps_details;
    bool is_full; /* the limit on groups was reached, so some stacks are missing */
    struct hit_group *table;
};

/* Counts the hit, and returns its group. Returns NULL if it needs a new group and the table is
 * full. */
struct hit_group *hit_groups_add(struct hit_groups *groups, const struct hit *hit);
struct hit_group *hit_groups_find(const struct hit_groups *groups, const struct hit *hit);
/* Returns an array of struct hit_group *, the most frequent first. The caller frees the array. */
NEVER_NULL UT_array *hit_groups_ranked(const struct hit_groups *groups);
void hit_groups_clear(struct hit_groups *groups);
