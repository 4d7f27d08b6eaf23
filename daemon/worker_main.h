/* The entry point of a worker, the process that serves one client. */
#pragma once

#include "daemon/ipc/broker_request.h"

/* Serves the client until it hangs up, restores every target, and returns the exit status. */
int worker_run(const struct worker_setup *setup);
