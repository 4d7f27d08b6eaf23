/* Ends the watches on a process when the client loses its right to trace it, because the process
 * has changed its user or is no longer dumpable. */
#pragma once

#include "daemon/worker/attachment.h"

/* Checks every process. It is the callback of the `access_check` timer; `context` is the worker. */
void revocation_check_all(void *context);

/* Checks one process. If the right is lost, it ends the watches and the tracing, and returns
 * why. */
MUST_USE struct error *revocation_check(struct attachment *process);
