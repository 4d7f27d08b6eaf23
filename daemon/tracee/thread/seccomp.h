/* Finds whether a seccomp policy could kill a thread for a call of ours, and suspends it. */
#pragma once

#include "daemon/tracee/thread/tracee.h"

enum seccomp_risk { SECCOMP_HARMLESS, SECCOMP_OWN_FILTER, SECCOMP_STRICT };
enum seccomp_risk seccomp_risk_of(int dir, pid_t tid);
enum seccomp_risk thread_seccomp(const struct thread *thread);

/* Switches the stopped thread's filter off, or on again. False if we lack the right. */
bool thread_suspend_seccomp(const struct thread *thread, bool suspends);
bool thread_may_suspend_seccomp(const struct thread *thread);
