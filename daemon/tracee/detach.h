/* Detaches from a traced process, and leaves nothing of ours behind in it. */
#pragma once

#include "daemon/tracee/thread/tracee.h"

/* Restores the code, and detaches from the threads. With `leave_stopped`, each gets a SIGSTOP.
 *
 * Two kinds of thread stay traced: those that cannot be stopped, and those that are half-way
 * through a write, which would otherwise return short. Pass their later stops to thread_detach. */
void tracee_detach(struct tracee *tracee, bool leave_stopped);
/* The same, and frees the tracee if no thread is left. */
void tracee_release(struct tracee *tracee, bool leave_stopped);
/* Detaches from a stopped thread and frees it, unless it has to stay traced for another stop. */
void thread_detach(struct thread *thread);
/* The same for a thread at any stop, also one at the entry of a call. */
void thread_release(struct thread *thread);
/* Releases the threads that are stopped, in a process that has no breakpoints. */
void tracee_detach_stopped(struct tracee *tracee);

/* Completes the kernel's steps past slots in a frozen process: see thread_is_in_kernel_step. No
 * engine is told of these steps. */
void tracee_finish_kernel_steps(struct tracee *tracee);

/* Whether some thread is still traced because it is half-way through a write. */
bool tracer_is_finishing_calls(const struct tracer *tracer);
/* The process name of a worker that outlives its client for that reason. */
#define FINISHING_TRACER_NAME "debugd-finish"

/* Detaches from every process at once, and frees the tracer. NULL is allowed. */
void tracer_free(struct tracer *tracer);
