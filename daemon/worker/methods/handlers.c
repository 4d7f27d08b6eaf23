/* Looks up the process and the thread that a Varlink call names. */
#include "daemon/worker/methods/handlers.h"

#include "daemon/worker/resume_actions.h"
#include "daemon/worker/revocation.h"

struct error *rpc_call_attached(const struct rpc_call *call, struct attachment **process)
{
    json_int_t pid;

    TRY(json_take(call->parameters, "{sI}", "pid", &pid));
    *process = pid == (pid_t)pid ? attachment_find(call->worker, (pid_t)pid) : NULL;
    if (!*process || (*process)->is_implicit)
        return error_new(ERROR_GONE, "process %lld has ended, or is not attached", pid);
    return NULL;
}

struct error *rpc_call_process(const struct rpc_call *call, struct attachment **process)
{
    TRY(rpc_call_attached(call, process));
    return revocation_check(*process);
}

static struct error *find_stopped_thread(const struct attachment *process, json_int_t tid,
                                         struct thread **thread)
{
    *thread = tid == (pid_t)tid ? tracer_find(process->worker->host.tracer, (pid_t)tid) : NULL;
    if (!*thread || (*thread)->tracee != process->target.tracee)
        return error_new(ERROR_GONE, "process %d has no traced thread %lld", process->target.pid,
                         tid);

    const struct resume_action *action = resume_action_find(process, (*thread)->tid);
    if (!process->is_stopped && !(action && (action->is_stopped || action->stays)))
        return error_new(ERROR_INVALID, "thread %lld is running: call Interrupt first", tid);
    if ((*thread)->state != THREAD_STOPPED)
        return error_new(ERROR_UNAVAILABLE, "thread %lld is exiting, or waits for its vfork child",
                         tid);
    return NULL;
}

struct error *rpc_call_thread(const struct rpc_call *call, struct thread **thread)
{
    struct attachment *process;
    json_int_t tid;

    TRY(rpc_call_process(call, &process));
    TRY(json_take(call->parameters, "{sI}", "tid", &tid));
    return find_stopped_thread(process, tid, thread);
}
