/* Chooses the member of a struct that given bytes lie in. Naming a hit and naming an instruction's
 * access both use this. They differ in what it takes for a member to fit, and in how they choose
 * among the members of a union. */
#pragma once

#include "debuginfo/types/type.h"

struct member_query {
    int64_t offset; /* of the bytes, from the start of the struct */
    uint64_t size;
    /* Whether the bytes can belong to this member. */
    bool (*fits)(const struct member *member, const void *context);
    /* If several members fit, the only one for which this is true is chosen. If it is NULL, the
     * first is chosen. */
    bool (*is_exact)(const struct member *member, const void *context);
    const void *context;
};

/* Returns one of the struct's own members or bases, or NULL. If several fit and none could be
 * chosen, it also sets `*is_ambiguous`. */
const struct member *member_at(const struct type *type, const struct member_query *query,
                               bool *is_ambiguous);
