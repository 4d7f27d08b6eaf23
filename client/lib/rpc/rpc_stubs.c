/* Converts the parameters of the daemon's methods from C types to JSON, and the replies back. */
#include "client/lib/rpc/rpc_stubs.h"

#include <sys/socket.h>

#include "proto/condition.h"

static struct error *call(struct rpc_client *rpc, const char *method, json_t *parameters)
{
    return rpc_client_call(rpc, method, parameters, NULL, NULL);
}

static json_t *of_process(pid_t pid)
{
    return json_pack("{si}", "pid", pid);
}

static json_t *of_thread(pid_t pid, pid_t tid)
{
    return json_pack("{sisi}", "pid", pid, "tid", tid);
}

static json_t *with(json_t *object, const char *key, json_t *value)
{
    json_object_set_new(object, key, value);
    return object;
}

struct error *rpc_attach(struct rpc_client *rpc, bool reports_crashes,
                         const struct fd_list *access_fds, pid_t *pid)
{
    AUTO(json_decref) json_t *reply = NULL;

    TRY(rpc_client_call(rpc, "Attach", json_pack("{sb}", "crashes", reports_crashes), access_fds,
                        &reply));
    return json_take(reply, "{si}", "pid", pid);
}

struct error *rpc_open_memory(struct rpc_client *rpc, pid_t pid, int *mem)
{
    AUTO(fd_list_close) struct fd_list received = {0};
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends))
        return error_errno("cannot make a socket");

    AUTO_CLOSE int near = ends[0], far = ends[1];
    TRY(rpc_client_call(rpc, "OpenMemory", of_process(pid),
                        &(struct fd_list){.fds = {far}, .count = 1}, NULL));
    if (socket_receive(near, &(char){0}, 1, &received) != 1 || !received.count)
        return error_new(ERROR_FAILED, "cannot receive the memory of process %d", pid);
    *mem = TAKE_FD(received.fds[0]);
    return NULL;
}

struct error *rpc_detach(struct rpc_client *rpc, pid_t pid, bool leave_stopped)
{
    return call(rpc, "Detach", with(of_process(pid), "leaveStopped", json_boolean(leave_stopped)));
}

static json_t *watch_parameters(pid_t pid, const struct watch_request *request)
{
    json_t *parameters = json_pack(
        "{si so ss ss ss sb sb sI}", "pid", pid, "address", json_word(request->address), "access",
        access_names[request->access], "engine", engine_names[request->engine], "placement",
        placement_names[request->placement], "threadLocal", request->thread_local, "changes",
        request->changes, "stackBytes", (json_int_t)request->stack_bytes);

    if (request->access != ACCESS_EXECUTE)
        with(parameters, "size", json_integer(MIN(request->size, INT64_MAX)));
    if (request->may_use_pages)
        with(parameters, "mayUsePages", json_true());
    if (request->awaits_mapping)
        with(parameters, "awaitMapping", json_true());
    if (request->tid)
        with(parameters, "tid", json_integer(request->tid));
    if (request->owner)
        with(parameters, "owner", json_integer(request->owner));
    if (request->user_only)
        with(parameters, "userOnly", json_true());
    if (request->nearby)
        with(parameters, "nearby", json_true());
    if (request->folds)
        with(parameters, "fold", json_integer(request->unfolded_last));
    if (request->label)
        with(parameters, "label", json_text(request->label));
    if (request->mask)
        with(parameters, "mask", json_bytes(request->mask, request->size));
    if (request->condition && request->condition->length)
        with(parameters, "condition", condition_to_json(request->condition));
    if (request->stop != STOP_SCOPE_NONE) {
        with(parameters, "stop", json_string(hold_names[request->stop]));
        with(parameters, "stopAfterCalls", json_boolean(!request->no_stop_after_calls));
    }
    return parameters;
}

struct error *rpc_add_watch(struct rpc_client *rpc, pid_t pid, const struct watch_request *request,
                            struct watch_reply *reply)
{
    AUTO(json_decref) json_t *json = NULL;
    const char *engine, *how;

    TRY(rpc_client_call(rpc, "AddWatch", watch_parameters(pid, request), NULL, &json));
    TRY(json_take(json, "{si ss ss si}", "watch", &reply->id, "engine", &engine, "how", &how,
                  "threads", &reply->threads));
    reply->is_unmapped = json_is_true(json_object_get(json, "unmapped"));
    reply->has_ptrace_slots = json_is_true(json_object_get(json, "ptraceSlots"));
    snprintf(reply->how, sizeof reply->how, "%s", how);
    return parse_choice(engine_names, "an engine", engine, &reply->engine);
}

struct error *rpc_remove_watch(struct rpc_client *rpc, uint32_t id)
{
    return call(rpc, "RemoveWatch", json_pack("{sI}", "watch", (json_int_t)id));
}

struct error *rpc_seize(struct rpc_client *rpc, pid_t pid, const struct seize_request *request)
{
    json_t *parameters =
        json_pack("{si sb sb sb ss}", "pid", pid, "forks", request->forks, "execs", request->execs,
                  "raw", request->is_raw, "hold", hold_names[request->hold]);

    if (request->user_only)
        with(parameters, "userOnly", json_true());
    if (request->signals) {
        json_t *signals = json_array();

        for (size_t i = 0; i < request->signal_count; i++)
            json_array_append_new(signals, json_integer(request->signals[i]));
        with(parameters, "signals", signals);
    }
    return call(rpc, "Seize", parameters);
}

struct error *rpc_unseize(struct rpc_client *rpc, pid_t pid)
{
    return call(rpc, "Unseize", of_process(pid));
}

struct error *rpc_interrupt(struct rpc_client *rpc, pid_t pid)
{
    return call(rpc, "Interrupt", of_process(pid));
}

static json_t *action_to_json(const struct thread_action *action)
{
    json_t *json = json_pack("{si}", "tid", action->tid);

    if (action->method != STEP_AUTO)
        with(json, "method", json_string(step_method_names[action->method]));
    if (action->stays)
        with(json, "stays", json_true());
    if (action->passes)
        with(json, "passes", json_true());
    if (action->record)
        with(json, "record", json_true());
    if (action->replaces_signal)
        with(json, "signal", json_integer(action->signal));
    if (action->steps)
        with(json, "steps", json_integer(action->steps));
    if (action->end)
        with(with(json, "start", json_word(action->start)), "end", json_word(action->end));
    return json;
}

struct error *rpc_resume(struct rpc_client *rpc, pid_t pid, const struct thread_action *actions,
                         size_t count, enum resume_scope scope)
{
    json_t *list = json_array();

    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, action_to_json(&actions[i]));
    json_t *parameters =
        json_pack("{si so sb}", "pid", pid, "actions", list, "only", scope == RESUME_ONLY_NAMED);
    if (scope == RESUME_AMENDED)
        with(parameters, "amends", json_true());
    /* Waiting for the reply would add a fifth to the cost of a step. A plain resume can fail only
     * if the process has ended, and an event reports that. One that names a step method or records
     * its steps can fail for other reasons, so it waits. */
    if (count == 1 && actions->method == STEP_AUTO && !actions->record)
        return rpc_client_tell(rpc, "Resume", parameters);
    return call(rpc, "Resume", parameters);
}

struct error *rpc_release(struct rpc_client *rpc, pid_t pid, pid_t tid)
{
    return call(rpc, "Release", of_thread(pid, tid));
}

struct error *rpc_list_threads(struct rpc_client *rpc, pid_t pid, UT_array *threads)
{
    AUTO(json_decref) json_t *reply = NULL;
    json_t *list, *entry;
    size_t index;

    TRY(rpc_client_call(rpc, "ListThreads", of_process(pid), NULL, &reply));
    TRY(json_take(reply, "{so}", "threads", &list));
    json_array_foreach (list, index, entry) {
        struct thread_name thread;
        const char *name, *pc = "0x0";

        TRY(json_take(entry, "{sisss?s}", "tid", &thread.tid, "name", &name, "pc", &pc));
        TRY(json_parse_word(pc, &thread.pc));
        snprintf(thread.name, sizeof thread.name, "%s", name);
        array_push(threads, &thread);
    }
    return NULL;
}

struct error *rpc_get_registers(struct rpc_client *rpc, pid_t pid, pid_t tid,
                                const struct arch *arch, struct registers *registers)
{
    AUTO(json_decref) json_t *reply = NULL;

    TRY(rpc_client_call(rpc, "GetRegisters", of_thread(pid, tid), NULL, &reply));
    registers->known = 0;
    return json_parse_registers(arch, json_object_get(reply, "registers"), registers);
}

struct error *rpc_set_registers(struct rpc_client *rpc, pid_t pid, pid_t tid,
                                const struct arch *arch, const struct registers *registers)
{
    return call(rpc, "SetRegisters",
                with(of_thread(pid, tid), "registers", json_registers(arch, registers)));
}

static struct error *call_for_bytes(struct rpc_client *rpc, const char *method, json_t *parameters,
                                    uint8_t **bytes, size_t *size)
{
    AUTO(json_decref) json_t *reply = NULL;
    const char *digits;

    TRY(rpc_client_call(rpc, method, parameters, NULL, &reply));
    TRY(json_take(reply, "{ss}", "bytes", &digits));
    return json_parse_bytes(digits, bytes, size);
}

struct error *rpc_get_register_set(struct rpc_client *rpc, pid_t pid, pid_t tid, int set,
                                   uint8_t **bytes, size_t *size)
{
    return call_for_bytes(rpc, "GetRegisters", with(of_thread(pid, tid), "set", json_integer(set)),
                          bytes, size);
}

struct error *rpc_set_register_set(struct rpc_client *rpc, pid_t pid, pid_t tid, int set,
                                   const uint8_t *bytes, size_t size)
{
    json_t *parameters = with(of_thread(pid, tid), "set", json_integer(set));

    return call(rpc, "SetRegisters", with(parameters, "bytes", json_bytes(bytes, size)));
}

struct error *rpc_read_memory(struct rpc_client *rpc, pid_t pid, uint64_t address, void *buffer,
                              size_t size, size_t *got)
{
    for (*got = 0; *got < size;) {
        const size_t wanted = MIN(size - *got, MEMORY_TRANSFER_MAX);
        AUTO_FREE uint8_t *bytes = NULL;
        size_t count;
        AUTO(error_free)
        struct error *error =
            call_for_bytes(rpc, "ReadMemory",
                           json_pack("{si so si}", "pid", pid, "address", json_word(address + *got),
                                     "size", (int)wanted),
                           &bytes, &count);

        if (error)
            return *got ? NULL : TAKE(error);
        memcpy((uint8_t *)buffer + *got, bytes, MIN(count, wanted));
        *got += MIN(count, wanted);
        if (count < wanted)
            break;
    }
    return NULL;
}

struct error *rpc_write_memory(struct rpc_client *rpc, pid_t pid, uint64_t address,
                               const void *bytes, size_t size)
{
    for (size_t at = 0; at < size; at += MEMORY_TRANSFER_MAX) {
        json_t *piece =
            json_bytes((const uint8_t *)bytes + at, MIN(size - at, MEMORY_TRANSFER_MAX));

        TRY(call(rpc, "WriteMemory",
                 json_pack("{si so so}", "pid", pid, "address", json_word(address + at), "bytes",
                           piece)));
    }
    return NULL;
}

struct error *rpc_capture_stacks(struct rpc_client *rpc, pid_t pid, size_t *threads)
{
    AUTO(json_decref) json_t *reply = NULL;
    json_int_t count;

    TRY(rpc_client_call(rpc, "CaptureStacks", of_process(pid), NULL, &reply));
    TRY(json_take(reply, "{sI}", "threads", &count));
    *threads = count;
    return NULL;
}

struct error *rpc_trim_stacks(struct rpc_client *rpc, pid_t pid, uint64_t gap)
{
    return call(rpc, "TrimStacks", with(of_process(pid), "gap", json_integer((json_int_t)gap)));
}

struct error *rpc_start_sampling(struct rpc_client *rpc, pid_t pid, struct sampling_reply *result)
{
    AUTO(json_decref) json_t *reply = NULL;
    int precise, all_threads;

    TRY(rpc_client_call(rpc, "StartSampling", of_process(pid), NULL, &reply));
    TRY(json_take(reply, "{sbsb}", "precise", &precise, "all_threads", &all_threads));
    *result = (struct sampling_reply){precise, all_threads};
    return NULL;
}

struct error *rpc_stop_sampling(struct rpc_client *rpc, pid_t pid)
{
    return call(rpc, "StopSampling", of_process(pid));
}
