/* Finds whether a seccomp policy could kill a thread for a call of ours. */
#pragma once

#include "daemon/tracee/thread/tracee.h"

enum seccomp_risk { SECCOMP_HARMLESS, SECCOMP_OWN_FILTER, SECCOMP_STRICT };
enum seccomp_risk seccomp_risk_of(int dir, pid_t tid);
enum seccomp_risk thread_seccomp(const struct thread *thread);
