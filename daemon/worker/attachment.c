/* The worker's record of a process that the client has attached to. */
#include "daemon/worker/attachment.h"

#include <utlist.h>

#include "base/proc.h"

struct attachment *attachment_find(const struct worker *worker, pid_t pid)
{
    struct attachment *process;

    HASH_FIND(hh, worker->processes, &pid, sizeof pid, process);
    return process;
}

size_t attachment_count_threads(const struct attachment *process)
{
    const struct thread *thread;
    size_t count;

    if (!process->target.tracee)
        return proc_number(process->target.dir, "status", "Threads", 0);
    DL_COUNT(process->target.tracee->threads, thread, count);
    return count;
}

bool shares_with(const struct attachment *process, const struct tracee *tracee)
{
    const struct tracee *own = process->target.tracee;

    return own && own != tracee && own->breakpoints == tracee->breakpoints;
}

bool sharers_need_tracing(const struct attachment *process)
{
    const struct target *target = &process->target;

    for (enum engine_id engine_id = 0; engine_id < ENGINE_ID_COUNT; engine_id++)
        if (target->uses[engine_id].serves_others)
            return true;
    return target->tracee && breakpoints_any(target->tracee->breakpoints);
}
