/* Acts on one stop or one step of a thread: tells the engines, follows forks and execs, and notes
 * what the client is to be told. */
#pragma once

#include "daemon/worker/attachment.h"

/* For a thread from the tracer's queue. It may free the thread, and its attachment. */
void stop_handle(struct worker *worker, struct thread *thread);
/* For a thread that has completed the step in `thread->step`. */
void step_handle(struct attachment *process, struct thread *thread);

/* Whether the client wants to hear of crashes, and the stopped thread is about to get a signal of a
 * crash for which the process has no handler. */
bool stop_is_crash(const struct attachment *process, const struct thread *thread);
