/* Checks and runs conditions in user space, and converts them to and from JSON. */
#pragma once

#include <jansson.h>

#include "base/bytes.h"
#include "base/error.h"
#include "proto/evaluate.h"

/* Refuses bytecode that could jump backwards, overrun its stack, or read outside the watched
 * bytes. */
MUST_USE struct error *condition_check(const struct condition *condition, size_t value_size);

/* Evaluates a checked condition on a hit's registers, `old`, `new` and `tid`. A NULL condition is
 * true. */
enum condition_result condition_run(const struct condition *condition, const struct hit_event *hit,
                                    const struct memory *memory);

json_t *condition_to_json(const struct condition *condition);
/* `json` may be NULL, for no condition. The result is not checked yet. */
MUST_USE struct error *condition_from_json(json_t *json, struct condition *condition);
