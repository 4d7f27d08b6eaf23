/* Samples by type and member, shown as each type's layout. */
#pragma once

#include "client/ctl/output/json_lines.h"
#include "debuginfo/typeinfer/typeinfer.h"

struct layouts;

NEVER_NULL struct layouts *layouts_new(void);
void layouts_free(struct layouts *layouts);

/* `access` has a type, which must outlive the layouts. */
void layouts_add(struct layouts *layouts, const struct typed_access *access, uint64_t samples);

/* The hottest first. Percentages are of `total`. Text has only the `most` hottest; `lines` is NULL
 * for text. */
void layouts_write(struct layouts *layouts, uint64_t total, size_t most, struct output *output,
                   struct json_lines *lines);
