/* Makes the request PTRACE_SEIZE in a way that cannot deadlock with an exec.
 *
 * The request waits until an exec in the process is over. But an exec kills the other threads, and
 * waits until we have reaped those that we trace already. */
#pragma once

#include "daemon/tracee/thread/tracee.h"

/* False if the request fails. That includes a second try for a thread which the first has seized.
 */
bool seize_request(struct tracer *tracer, pid_t tid);
