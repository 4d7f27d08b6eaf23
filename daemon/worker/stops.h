/* Acts on one stop or one step of a thread: tells the engines, follows forks and execs, and notes
 * what the client is to be told. */
#pragma once

#include "daemon/worker/attachment.h"

/* For a thread from the tracer's queue. It may free the thread, and its attachment. */
void stop_handle(struct worker *worker, struct thread *thread);
/* For a thread that has completed the step in `thread->step`. */
void step_handle(struct attachment *process, struct thread *thread);
