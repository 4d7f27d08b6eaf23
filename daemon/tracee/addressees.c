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

UT_array *addressees_take(const struct tracee *tracee, UT_array *tids)
{
    UT_array *addressees = ARRAY_NEW(pid_t);

    for (size_t i = utarray_len(tids); i-- > 0;)
        if (thread_is_addressee(tracee, ARRAY_DATA(pid_t, tids)[i])) {
            array_push(addressees, &ARRAY_DATA(pid_t, tids)[i]);
            array_erase(tids, i);
        }
    return addressees;
}
