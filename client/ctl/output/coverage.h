/* The summary that ends `annotate` and `profile`: how many accesses were named, and why the others
 * were not. */
#pragma once

#include "client/ctl/output/json_lines.h"
#include "debuginfo/typeinfer/typeinfer.h"

/* The number of accesses for each reason. Those under REASON_NONE were named. */
struct coverage {
    uint64_t counts[REASON_COUNT];
};

uint64_t coverage_total(const struct coverage *coverage);
/* Writes it as text. `things` says what was counted, such as "accesses". */
void put_coverage(struct output *output, const struct coverage *coverage, const char *things);
/* Adds the keys `accesses`, `named` and `reasons` to the open JSON line. */
void line_coverage(struct json_lines *lines, const struct coverage *coverage);
