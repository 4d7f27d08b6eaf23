/* The run loop for traced processes: handles their stops, and resumes or steps each thread. */
#pragma once

#include "daemon/engine/probe.h"
#include "daemon/worker/attachment.h"

/* Handles every stop, and then resumes or steps the threads that may run. If that takes long, it
 * schedules itself to go on later. It frees the attachments of processes that have exited. */
void control_run(struct worker *worker);

/* The engines' `stop_at_hit` callback: notes that the client is to be told of a stop. */
void control_stop_at_hit(const struct probe *probe, pid_t tid, uint64_t address);
