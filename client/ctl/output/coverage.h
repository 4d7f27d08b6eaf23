/* How many accesses were named, and why the rest were not: the end of `annotate` and `profile`. */
#pragma once

#include "client/ctl/output/json_lines.h"
#include "debuginfo/typeinfer/typeinfer.h"

/* By reason; those of REASON_NONE were named. */
struct coverage {
    uint64_t counts[REASON_COUNT];
};

uint64_t coverage_total(const struct coverage *coverage);
/* `things` is what was counted, in the plural. */
void put_coverage(struct output *output, const struct coverage *coverage, const char *things);
/* `accesses`, `named`, and `reasons` with a count for each. */
void line_coverage(struct json_lines *lines, const struct coverage *coverage);
