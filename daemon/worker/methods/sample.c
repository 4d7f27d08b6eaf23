/* The methods that sample a process. */
#include "daemon/engine/sampler.h"
#include "daemon/worker/methods/handlers.h"

struct error *method_start_sampling(struct call *call)
{
    struct process *process;
    bool is_precise, sees_all_threads;

    TRY(call_process(call, &process));
    TRY(sampler_start(&process->target, &is_precise, &sees_all_threads));
    call->reply = json_pack("{sbsb}", "precise", is_precise, "all_threads", sees_all_threads);
    return NULL;
}

struct error *method_stop_sampling(struct call *call)
{
    struct process *process;

    TRY(call_process(call, &process));
    sampler_stop(&process->target, false);
    return NULL;
}
