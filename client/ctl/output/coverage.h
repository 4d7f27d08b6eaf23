/* How many accesses were named, and why the rest were not: the end of `annotate` and `profile`. */
#pragma once

#include "client/ctl/output/json_lines.h"
#include "debuginfo/typeinfer/typeinfer.h"

/* By reason; those of REASON_NONE were named. */
struct shares {
    uint64_t counts[REASON_COUNT];
};

uint64_t shares_total(const struct shares *shares);
/* `things` is what was counted, in the plural. */
void put_shares(struct output *output, const struct shares *shares, const char *things);
/* `accesses`, `named`, and `reasons` with a count for each. */
void line_shares(struct json_lines *lines, const struct shares *shares);
