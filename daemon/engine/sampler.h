/* Passes on where a process's threads are, as the broker's perf events sample them. */
#pragma once

#include "daemon/engine/target.h"

/* Sets `target->sampler`. */
MUST_USE struct error *sampler_start(struct target *target, bool *is_precise,
                                     bool *sees_all_threads);
/* Sends the last record, if there is a sampler. */
void sampler_stop(struct target *target, bool is_with_process);
