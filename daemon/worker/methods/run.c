/* The Varlink methods that stop, step and resume a process. */
#include "daemon/engine/engine.h"
#include "daemon/engine/inline.h"
#include "daemon/engine/mappings.h"
#include "daemon/worker/lifecycle.h"
#include "daemon/worker/methods/handlers.h"
#include "daemon/worker/resume_actions.h"

static struct error *parse_signal(json_t *json, int *signal)
{
    if (!json_is_integer(json) || json_integer_value(json) < 0 || json_integer_value(json) >= NSIG)
        return error_new(ERROR_INVALID, "a signal is a number below %d", NSIG);
    *signal = (int)json_integer_value(json);
    return NULL;
}

static struct error *parse_rules(json_t *parameters, struct stop_rules *rules)
{
    json_t *signals = NULL, *element;
    const char *scope = NULL;
    int forks = false, execs = false, raw = false, user_only = false, signal;
    size_t index;

    TRY(json_take(parameters, "{s?os?bs?bs?ss?bs?b}", "signals", &signals, "forks", &forks, "execs",
                  &execs, "hold", &scope, "raw", &raw, "userOnly", &user_only));
    if (signals && !json_is_array(signals))
        return error_new(ERROR_INVALID, "signals is a list of numbers");
    *rules = (struct stop_rules){.forks = forks,
                                 .execs = execs,
                                 .is_raw = raw,
                                 .is_user_only = user_only,
                                 .overrides_job_control = signals};
    json_array_foreach (signals, index, element) {
        TRY(parse_signal(element, &signal));
        rules->signals[signal] = true;
    }
    return parse_choice(hold_names, "hold", scope, &rules->fork_scope);
}

struct error *method_seize(struct rpc_call *call)
{
    struct attachment *process;
    struct stop_rules rules;

    TRY(rpc_call_process(call, &process));
    TRY(parse_rules(call->parameters, &rules));
    if (!process->target.tracee)
        TRY(target_trace(&process->target, FREEZE_CODE));
    process->seized = true;
    process->rules = rules;
    process->target.follows_forks = rules.forks;
    process->target.tracee->overrides_job_control = rules.overrides_job_control;
    return NULL;
}

struct error *method_unseize(struct rpc_call *call)
{
    struct attachment *process;

    TRY(rpc_call_process(call, &process));
    attachment_unseize(process);
    return NULL;
}

struct error *method_interrupt(struct rpc_call *call)
{
    struct attachment *process;

    TRY(rpc_call_process(call, &process));
    if (process->is_stopped)
        return NULL;
    TRY(target_trace(&process->target, FREEZE_ALL));
    process->seized = true;
    resume_actions_stop_process(process, &(struct pending_stop){.reason = STOPPED_BY_REQUEST});
    return NULL;
}

struct thread_request {
    struct resume_action action;
    int signal; /* -1 keeps the signal that the thread has stopped with */
    int passes;
};

static struct error *parse_action(json_t *json, struct thread_request *request)
{
    struct resume_action *action = &request->action;
    const char *start = "0x0", *end = "0x0", *how = NULL;
    json_t *signal = NULL;
    json_int_t steps = 0;
    int record = false, stays = false;

    *request = (struct thread_request){.signal = -1};
    TRY(json_take(json, "{sis?os?Is?ss?ss?ss?bs?bs?b}", "tid", &action->tid, "signal", &signal,
                  "steps", &steps, "start", &start, "end", &end, "method", &how, "record", &record,
                  "stays", &stays, "passes", &request->passes));
    if (signal)
        TRY(parse_signal(signal, &request->signal));
    TRY(json_parse_word(start, &action->start));
    TRY(json_parse_word(end, &action->end));
    TRY(parse_choice(step_method_names, "method", how, &action->method));
    if (steps < STEPS_WITHOUT_END || action->end < action->start)
        return error_new(ERROR_INVALID, "that is no number of steps, or no range");
    action->steps = action->end ? 1 : steps;
    action->record = record;
    action->stays = stays;
    action->runs = !stays;
    return NULL;
}

static void apply_action(struct attachment *process, const struct thread_request *request)
{
    struct thread *thread = tracer_find(process->worker->host.tracer, request->action.tid);

    /* It may have been killed since the client last looked. */
    if (!thread || thread->tracee != process->target.tracee)
        return;

    struct resume_action *action = resume_action_of(process, thread->tid);
    const UT_hash_handle link = action->hh;
    *action = request->action;
    action->hh = link;
    resume_action_forget_step(process, thread->tid);
    process->some_stay |= action->stays;
    if (action->steps || action->stays || request->signal > 0)
        inline_withdraw(&process->target);
    if (request->signal >= 0 && thread->state == THREAD_STOPPED &&
        !resume_actions_signal_is_pending(process, thread->tid))
        thread_set_signal(thread, request->signal);
    if (request->passes && thread->state == THREAD_STOPPED)
        thread->breakpoint_to_pass = thread_pc(thread);
    if (action->record && !process->target.mappings)
        process->target.mappings = mappings_new(&process->target, engines_flush);
}

struct error *method_resume(struct rpc_call *call)
{
    AUTO(array_free) UT_array *requests = ARRAY_NEW(struct thread_request);
    struct attachment *process;
    json_t *list = NULL, *element;
    size_t index;
    int only = false, amends = false;

    TRY(rpc_call_process(call, &process));
    TRY(json_take(call->parameters, "{s?os?bs?b}", "actions", &list, "only", &only, "amends",
                  &amends));
    if (list && !json_is_array(list))
        return error_new(ERROR_INVALID, "actions is a list");
    if (!process->target.tracee)
        return error_new(ERROR_INVALID, "process %d is not stopped: call Interrupt first",
                         process->target.pid);
    json_array_foreach (list, index, element) {
        struct thread_request request;

        TRY(parse_action(element, &request));
        if (request.action.steps && request.action.method == STEP_HARDWARE &&
            !process->target.arch->has_hardware_step)
            return error_new(ERROR_UNSUPPORTED, "%s has no hardware step: use the software method",
                             process->target.arch->name);
        array_push(requests, &request);
    }
    if (amends)
        resume_actions_allow_all(process);
    else
        resume_actions_expire(process);
    ARRAY_FOREACH (const struct thread_request, request, requests)
        apply_action(process, request);
    process->runs_only_named = only;
    process->is_stopped = false;
    return NULL;
}

struct error *method_release(struct rpc_call *call)
{
    struct attachment *process;
    int tid;

    TRY(rpc_call_process(call, &process));
    TRY(json_take(call->parameters, "{si}", "tid", &tid));

    struct resume_action *action = resume_action_find(process, tid);
    if (action)
        action->is_stopped = false;
    return NULL;
}
