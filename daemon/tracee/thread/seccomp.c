/* Finds whether a seccomp policy could kill a thread for a call of ours, and suspends it. */
#include "daemon/tracee/thread/seccomp.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/seccomp.h>

#include "base/proc.h"

/* A container's filter applies to every process in it, ours included, and allows the calls that we
 * need. So only a filter beyond those is a risk. */
enum seccomp_risk seccomp_risk_of(int dir, pid_t tid)
{
    AUTO_FREE char *status = xasprintf("task/%d/status", tid);
    const long mode = proc_number(dir, status, "Seccomp", 0);

    if (mode != SECCOMP_MODE_FILTER)
        return mode ? SECCOMP_STRICT : SECCOMP_HARMLESS;

    const long own = proc_number(AT_FDCWD, "/proc/self/status", "Seccomp_filters", 0);
    const long first = proc_number(AT_FDCWD, "/proc/1/status", "Seccomp_filters", 0);
    return proc_number(dir, status, "Seccomp_filters", LONG_MAX) <= MIN(own, first)
               ? SECCOMP_HARMLESS
               : SECCOMP_OWN_FILTER;
}

enum seccomp_risk thread_seccomp(const struct thread *thread)
{
    return seccomp_risk_of(thread->tracee->dir, thread->tid);
}

bool thread_suspend_seccomp(const struct thread *thread, bool suspends)
{
    return !thread_ptrace(thread, PTRACE_SETOPTIONS, 0,
                          TRACE_OPTIONS | (suspends ? PTRACE_O_SUSPEND_SECCOMP : 0));
}

bool thread_may_suspend_seccomp(const struct thread *thread)
{
    return thread_suspend_seccomp(thread, true) && thread_suspend_seccomp(thread, false);
}
