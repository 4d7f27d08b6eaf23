/* Resumes a stopped thread, and decides whether it must stop at its system calls. */
#pragma once

#include "daemon/tracee/thread/tracee.h"

/* Whether the thread was stopped while the kernel was stepping it past one of perf's slots, as
 * arm64 does. Its slots stay off until it has made a hardware step, which is not reported to us. */
bool thread_is_in_kernel_step(struct thread *thread);

/* Makes exactly this request: PTRACE_CONT, PTRACE_SYSCALL, PTRACE_SINGLESTEP or PTRACE_DETACH. The
 * thread gets `thread->signal`, if that is set. */
void thread_continue(struct thread *thread, int request);
/* Resumes a thread that is certain to stop again before it runs an instruction. So what is known of
 * its last run, such as that it was a step, still holds at that stop. */
void thread_continue_in_kernel(struct thread *thread);

/* Whether resuming the thread only returns it to a job-control stop. We take it out of one to get a
 * queued trap or to inject calls. A signal or a call that it then has in hand is dealt with first.
 */
bool thread_is_held(const struct thread *thread);
/* Lets the thread run, or wait for SIGCONT if job control has stopped it. With `to_calls` it stops
 * on entering and leaving each system call; it also does where hiding the tracing needs that. */
void thread_resume(struct thread *thread, bool to_calls);
/* Whether `skips_calls` may be set: nothing so far suggests that the program would notice. */
bool thread_may_skip_calls(const struct thread *thread);
