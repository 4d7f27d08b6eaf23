/* Stops tracing a process that is about to do what a traced process cannot. The watches that need
 * tracing end, the client is told why, and the process stays attached. */
#pragma once

#include "daemon/worker/attachment.h"

/* For a thread that is entering a system call, which may give some process another tracer. */
void yield_to_other_tracer(struct worker *worker, const struct thread *thread);

/* For a thread that is entering a system call. We could not remove our breakpoints from a
 * child that it forks while the process is not dumpable. */
void yield_before_hidden_fork(struct attachment *process, const struct thread *thread);

/* For a thread that has just returned from exec. True if it will make the exec again untraced, to
 * gain the file's privileges. */
bool yield_for_privileges(struct attachment *process, struct thread *thread);
