/* Stops each thread of an untraced process for a moment, to read its registers and stack. */
#pragma once

#include "daemon/tracee/thread/tracee.h"

/* Attaches to the process, calls `visit` for each thread while that is stopped, and detaches.
 * Threads in `left_out` are not visited. One that another worker still traces, to complete its
 * write, is added to it. */
MUST_USE struct error *tracee_visit_threads(struct tracer *tracer, pid_t pid, int dir,
                                            UT_array *left_out,
                                            void (*visit)(struct thread *thread, void *context),
                                            void *context);
