/* Ends the watches on a process when the client loses its right to trace it. The BPF program and
 * target_is_forbidden withhold the data at once; this cleans up afterwards. */
#include "daemon/worker/revocation.h"

#include "base/clock.h"
#include "daemon/worker/lifecycle.h"
#include "daemon/worker/watchpoint.h"

#define CHECK_INTERVAL (250 * MILLISECOND)

/* The process stays attached, so that the client is still told when it exits. */
static void stop_tracing(struct attachment *process)
{
    if (process->seized)
        target_notice(&process->target, ACCESS_LOST);
    watchpoints_end(process, ACCESS_LOST);
    attachment_unseize(process);
    if (process->target.tracee)
        process->target.tracee->detaches_at_once = true;
    attachment_untrace(process, false);
}

struct error *revocation_check(struct attachment *process)
{
    if (!target_is_forbidden(&process->target))
        return NULL;
    stop_tracing(process);
    return error_new(ERROR_DENIED, ACCESS_LOST);
}

void revocation_check_all(void *context)
{
    struct worker *worker = context;

    for (struct attachment *process = worker->processes; process; process = process->hh.next)
        if (!process->is_implicit)
            error_free(revocation_check(process));
    source_start(worker->host.access_check, CHECK_INTERVAL);
}
