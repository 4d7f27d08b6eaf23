/* Finds out how a process has ended, when we are neither its parent nor its tracer. */
#pragma once

#include "client/lib/target/process.h"

/* Returns the status as from wait(2), or -1 if unknown. Call it from the `exit` handler. */
int process_read_status(const struct process *process);
