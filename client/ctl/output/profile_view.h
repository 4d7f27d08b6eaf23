/* Samples by type and member, shown as each type's layout. */
#pragma once

#include "client/ctl/output/json_lines.h"
#include "debuginfo/typeinfer/typeinfer.h"

struct profile_view;

NEVER_NULL struct profile_view *profile_view_new(void);
void profile_view_free(struct profile_view *profile_view);

/* `access` has a type, which must outlive the layouts. */
void profile_view_add(struct profile_view *profile_view, const struct typed_access *access,
                      uint64_t samples);

/* The hottest first. Percentages are of `total`. Text has only the `most` hottest; `lines` is NULL
 * for text. */
void profile_view_write(struct profile_view *profile_view, uint64_t total, size_t most,
                        struct output *output, struct json_lines *lines);
