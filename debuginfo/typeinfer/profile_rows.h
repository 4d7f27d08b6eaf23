/* A type's layout as rows, with the samples that fall in each. */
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

/* Visits every member, and those inside the ones that have samples. An array is shown as its first
 * element, with the samples of all. `places` holds struct sampled_place, of types with this layout.
 */
void profile_rows_visit(const struct type *type, const UT_array *places,
                        void (*visit)(const struct layout_row *row, void *context), void *context);
