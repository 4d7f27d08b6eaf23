/* Finds and traces the other processes that run in an attached process's address space. */
#include "daemon/worker/sharers.h"

#include "daemon/engine/engine.h"
#include "daemon/worker/lifecycle.h"
#include "daemon/worker/watchpoint.h"

bool is_unannounced_child(const struct worker *worker, pid_t pid, int dir)
{
    const struct attachment *process = attachment_find(worker, pid);
    const struct tracee *tracee = tracee_find(worker->host.tracer, pid);

    if (tracee)
        return !tracee->is_detaching && !(process && process->target.tracee);
    return proc_number(dir, "status", "TracerPid", 0) == getpid();
}

static struct error *trace_sharer(struct attachment *process, pid_t pid)
{
    struct worker *worker = process->worker;
    const struct tracee *own = process->target.tracee;
    struct attachment *attached = attachment_find(worker, pid);
    struct tracee *tracee = NULL;
    AUTO_CLOSE int dir = -1;

    TRY(proc_open(pid, &dir));
    if (is_unannounced_child(worker, pid, dir))
        return NULL;
    TRY(attached ? target_trace(&attached->target, FREEZE_CODE)
                 : tracee_seize(own->tracer, pid, dir, FREEZE_CODE, &tracee));
    tracee = attached ? attached->target.tracee : tracee;
    /* It may have called exec meanwhile. */
    if (proc_share_memory(own->pid, pid) && tracee->breakpoints != own->breakpoints)
        breakpoints_free(TAKE_AS(tracee->breakpoints, breakpoints_share(own->breakpoints)));
    return attached ? NULL : attachment_adopt(worker, tracee, NULL);
}

static struct error *trace_all_in_proc(struct attachment *process)
{
    AUTO(array_free) UT_array *pids = proc_memory_sharers(process->target.pid);

    ARRAY_FOREACH (const pid_t, pid, pids) {
        struct error *error = trace_sharer(process, *pid);
        if (error && error->code != ERROR_GONE)
            return error_wrap(error, "process %d runs in the same memory, and must be traced too",
                              *pid);
        error_free(error);
    }
    return NULL;
}

struct error *sharers_trace(struct attachment *process)
{
    if (!process->knows_sharers)
        TRY(trace_all_in_proc(process));
    process->knows_sharers = true;
    for (struct attachment *other = process->worker->processes; other; other = other->hh.next)
        if (shares_with(other, process->target.tracee))
            engines_share_memory(&process->target, &other->target);
    return NULL;
}
