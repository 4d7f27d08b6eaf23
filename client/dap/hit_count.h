/* A breakpoint's `hitCondition`: a number, alone or after ==, >, >=, <, <= or %. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/* Sets `*holds` to whether hit number `hits` meets the condition. Every hit meets a NULL one. */
MUST_USE struct error *hit_condition_test(const char *condition, uint64_t hits, bool *holds);
