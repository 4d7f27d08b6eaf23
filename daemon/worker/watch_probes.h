/* Adds and removes the probes of a watch, and finds hardware slots for them. */
#pragma once

#include "daemon/worker/watchpoint.h"

/* Arms a copy of `pattern`. If the slots are full, other watches give up those that they can do
 * without. */
MUST_USE struct error *watchpoint_add_probe(struct watchpoint *watch, const struct probe *pattern);
/* Disarms the probe at that index, and keeps its counts in the watch. */
void watchpoint_remove_probe(struct watchpoint *watch, size_t index);
