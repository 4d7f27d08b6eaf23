/* Collects the samples of `profile` by type and member, and prints them. */
#pragma once

#include "client/ctl/output/json_lines.h"
#include "debuginfo/typeinfer/typeinfer.h"

struct profile_view;

NEVER_NULL struct profile_view *profile_view_new(void);
void profile_view_free(struct profile_view *profile_view);

/* `access` must have a type, which must outlive the view. */
void profile_view_add(struct profile_view *profile_view, const struct typed_access *access,
                      uint64_t samples);

/* Writes the types, those with most samples first. Percentages are of `total`. If `lines` is NULL
 * it writes text, and only the first `most` types. Otherwise it writes all as JSON. */
void profile_view_write(struct profile_view *profile_view, uint64_t total, size_t most,
                        struct output *output, struct json_lines *lines);
