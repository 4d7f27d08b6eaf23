/* Lists the layout of a type as rows for a profile, with the number of samples in each member. */
#pragma once

#include "debuginfo/typeinfer/typeinfer.h"

struct sampled_place {
    struct typed_access access;
    uint64_t samples;
};

struct layout_row {
    unsigned depth;
    uint64_t offset, size, samples;
    const struct type *type;
    const char *name; /* NULL for an anonymous member */
    const char *path; /* as access_field spells it, with [] for every index */
    unsigned bit_size;
};

/* Calls `visit` for every member, and for the members inside those that have samples. An array
 * appears as its first element, with the samples of all elements. `places` holds struct
 * sampled_place for this type. A row is valid only during the call. */
void profile_rows_visit(const struct type *type, const UT_array *places,
                        void (*visit)(const struct layout_row *row, void *context), void *context);
