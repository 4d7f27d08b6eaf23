/* Sends the client the addresses at which perf has sampled a process, for `debugdctl profile`. */
#pragma once

#include "daemon/engine/target.h"

/* Starts sampling, and sets `target->sampler`. `*is_precise` tells whether each sample is a load or
 * a store, as opposed to a tick of the CPU clock. */
MUST_USE struct error *sampler_start(struct target *target, bool *is_precise,
                                     bool *sees_all_threads);
/* Sends the last samples and frees the sampler, if there is one. `is_with_process` tells the client
 * that the process itself has ended. */
void sampler_stop(struct target *target, bool is_with_process);
