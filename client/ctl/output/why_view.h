/* Writes what `why` has found, as text or as JSON lines. */
#pragma once

#include "client/ctl/output/json_lines.h"
#include "client/lib/why/why.h"

void put_why_failure(struct output *output, unsigned run, const struct outcome *outcome);
/* `duration` is that of all runs, in nanoseconds. */
void put_why_result(struct output *output, const struct why_result *result, char *const *command,
                    uint64_t duration);

/* `start` is the clock's value from which times count. */
void line_why_failure(struct json_lines *lines, const struct outcome *outcome, uint64_t start);
void line_why_result(struct json_lines *lines, const struct why_result *result,
                     char *const *command, uint64_t start);
