/* How a process has ended, for one who is neither its parent nor its tracer. */
#pragma once

#include "client/lib/target/process.h"

/* As from wait(2), or -1. Call it from the `exit` handler. */
int process_read_status(const struct process *process);
