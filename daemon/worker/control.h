/* Decides how each stopped thread goes on. */
#pragma once

#include "daemon/engine/probe.h"
#include "daemon/worker/attachment.h"

/* Handles every stop, then resumes or steps what may run. It comes back by itself for the rest of a
 * long job. Processes that have ended are freed. */
void control_run(struct worker *worker);

/* Only the first part, for the stops that are in the tracer's queue. */
void control_handle_stops(struct worker *worker);

void control_stop_at_hit(const struct probe *probe, pid_t tid, uint64_t address);
