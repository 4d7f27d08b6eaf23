/* The Varlink methods that start and stop sampling a process, for `debugdctl profile`. */
#include "daemon/engine/sampler.h"
#include "daemon/worker/methods/handlers.h"

struct error *method_start_sampling(struct rpc_call *call)
{
    struct attachment *process;
    bool is_precise, sees_all_threads;

    TRY(rpc_call_process(call, &process));
    TRY(sampler_start(&process->target, &is_precise, &sees_all_threads));
    call->reply = json_pack("{sbsb}", "precise", is_precise, "all_threads", sees_all_threads);
    return NULL;
}

struct error *method_stop_sampling(struct rpc_call *call)
{
    struct attachment *process;

    TRY(rpc_call_process(call, &process));
    sampler_stop(&process->target, false);
    return NULL;
}
