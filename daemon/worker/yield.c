/* Stops tracing a process that is about to do what a traced process cannot. */
#include "daemon/worker/yield.h"

#include <fcntl.h>

#include "daemon/engine/inline.h"
#include "daemon/tracee/conflicts.h"
#include "daemon/tracee/syscall/state.h"
#include "daemon/worker/lifecycle.h"
#include "daemon/worker/resume_actions.h"
#include "daemon/worker/watchpoint.h"

/* With nothing left that needs tracing, the worker detaches before any thread goes on. */
static void yield(struct attachment *process, const char *reason)
{
    if (!process->is_implicit)
        target_notice(&process->target, "process %d is no longer traced: %s", process->client_pid,
                      reason);
    watchpoints_end_traced(process, reason);
    inline_give_up(&process->target, reason);
    attachment_unseize(process);
    attachment_drop_pending_stops(process);
    process->target.tracee->detaches_at_once = true;
}

/* A debugger's user expects to keep control, as under any other debugger. Only a leak check goes
 * first, since it comes at the exit and would make that fail. */
static bool is_debugged(const struct attachment *process)
{
    return process->rules.overrides_job_control;
}

void yield_to_other_tracer(struct worker *worker, const struct thread *thread)
{
    struct tracee *tracee = thread_is_about_to_trace(thread);
    struct attachment *process =
        tracee && !tracee->is_detaching ? attachment_find(worker, tracee->pid) : NULL;

    if (!process || (is_debugged(process) && !tracee_has_leak_checker(tracee)))
        return;
    yield(process, tracee_has_leak_checker(tracee)
                       ? "LeakSanitizer is starting its check, which cannot run under a tracer"
                       : "it is getting a tracer of its own, and can have only one");
    /* The call is another process's, and must not get ahead of the detach. */
    if (tracee != thread->tracee)
        attachment_untrace(process, false);
}

void yield_before_hidden_fork(struct attachment *process, const struct thread *thread)
{
    const struct tracee *tracee = thread->tracee;

    if (!breakpoints_any(tracee->breakpoints) || !call_copies_memory(tracee, &thread->call))
        return;

    AUTO_FREE char *name = xasprintf("task/%d/mem", thread->tid);
    AUTO_CLOSE int memory = openat(tracee->dir, name, O_RDONLY | O_CLOEXEC);
    if (memory < 0)
        yield(process,
              "it forks while it is not dumpable, and only root could restore the child's memory");
}

bool yield_for_privileges(struct attachment *process, struct thread *thread)
{
    /* A client that asks for this one exec has started the command in order to watch it. */
    const bool is_wanted = is_debugged(process) || (process->rules.execs && !process->rules.forks);

    if (!exec_lost_privileges(thread))
        return false;
    if (is_wanted || !exec_repeat(thread)) {
        target_notice(
            &process->target,
            "process %d runs a set-uid or otherwise privileged program, but gains nothing "
            "while it is traced: run this with sudo",
            process->client_pid);
        return false;
    }
    yield(process, "it runs a set-uid or otherwise privileged program, which a tracer would keep "
                   "from its privileges");
    return true;
}
