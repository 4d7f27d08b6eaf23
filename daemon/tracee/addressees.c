/* Finds the addressees: the threads at which the kernel aims signals for the whole process. */
#include "daemon/tracee/addressees.h"

#include "base/proc.h"

bool thread_has_children(const struct tracee *tracee, pid_t tid)
{
    AUTO_FREE char *name = xasprintf("task/%d/children", tid);
    AUTO_FREE char *children = proc_read(tracee->dir, name, NULL);

    return children && *children;
}

bool thread_is_addressee(const struct tracee *tracee, pid_t tid)
{
    return tid == tracee->pid || thread_has_children(tracee, tid);
}

UT_array *addressees_put_last(const struct tracee *tracee, const UT_array *tids)
{
    AUTO(array_free) UT_array *addressees = ARRAY_NEW(pid_t);
    UT_array *result = ARRAY_NEW(pid_t);

    ARRAY_FOREACH (const pid_t, tid, tids)
        array_push(thread_is_addressee(tracee, *tid) ? addressees : result, tid);
    ARRAY_FOREACH (const pid_t, tid, addressees)
        array_push(result, tid);
    return result;
}

/* With SIG_IGN, the kernel does not even send it. */
bool tracee_may_ignore_sigchld(const struct tracee *tracee, const UT_array *tids)
{
    if ((proc_signals(tracee->dir, tracee->pid, "SigCgt") |
         proc_signals(tracee->dir, tracee->pid, "SigIgn")) &
        SIGNAL_BIT(SIGCHLD))
        return false;
    ARRAY_FOREACH (const pid_t, tid, tids)
        if (thread_has_children(tracee, *tid))
            return true;
    return false;
}
