/* Handles the threads, stackTrace and scopes requests, and numbers the frames and variables. */
#include "client/dap/frame_refs.h"

#include <inttypes.h>

#include "client/dap/requests.h"
#include "client/dap/sources.h"

void frame_refs_init(struct stopped *stopped)
{
    *stopped = (struct stopped){.threads = ARRAY_NEW(struct held_thread),
                                .handles = ARRAY_NEW(struct handle),
                                .sources = json_object(),
                                .first_handle = 1};
}

static void forget_threads(struct stopped *stopped)
{
    ARRAY_FOREACH (struct held_thread, thread, stopped->threads)
        backtrace_free(thread->backtrace);
    utarray_clear(stopped->threads);
}

void frame_refs_forget(struct stopped *stopped)
{
    /* Numbers are not reused, so that an old one is refused rather than taken for something
     * else. */
    const int next = stopped->first_handle + (int)utarray_len(stopped->handles);

    forget_threads(stopped);
    utarray_clear(stopped->handles);
    inspection_free(stopped->globals);
    free(stopped->cause);
    json_object_clear(stopped->sources);
    *stopped = (struct stopped){.threads = stopped->threads,
                                .handles = stopped->handles,
                                .sources = stopped->sources,
                                .first_handle = next < INT32_MAX / 2 ? next : 1};
}

void frame_refs_done(struct stopped *stopped)
{
    frame_refs_forget(stopped);
    array_free(stopped->threads);
    array_free(stopped->handles);
    json_decref(stopped->sources);
}

struct backtrace *frame_refs_backtrace(struct adapter *adapter, pid_t tid)
{
    struct stopped *stopped = &adapter->stopped;
    struct held_thread added = {.tid = tid};

    ARRAY_FOREACH (struct held_thread, thread, stopped->threads)
        if (thread->tid == tid)
            return thread->backtrace;
    error_free(backtrace_new(adapter->process, tid, tid == stopped->tid ? stopped->hidden_calls : 0,
                             &added.backtrace));
    if (added.backtrace)
        array_push(stopped->threads, &added);
    return added.backtrace;
}

void frame_refs_hide_calls(struct adapter *adapter, pid_t tid, const char *function, unsigned line)
{
    struct process *process = adapter->process;
    const uint64_t pc = process->last_stop.registers.value[process->arch->pc];
    const struct source_frame *frames;
    const size_t count = lines_at(process->space, pc, &frames);

    forget_threads(&adapter->stopped);
    adapter->stopped.tid = tid;
    adapter->stopped.line = line;
    for (size_t i = 1; i < count; i++)
        if (function ? !strcmp(frames[i].function ?: "", function)
                     : frames[i].line == line && frames[0].line != line)
            adapter->stopped.hidden_calls = i;
}

struct scope frame_refs_scope(const struct adapter *adapter, const struct stopped_frame *frame)
{
    return frame ? frame_scope(frame)
                 : (struct scope){adapter->process->space, .memory = &adapter->process->memory};
}

struct inspection *frame_refs_inspection(struct adapter *adapter, struct stopped_frame *frame)
{
    struct stopped *stopped = &adapter->stopped;

    if (frame)
        return frame_inspection(frame);
    const struct scope scope = frame_refs_scope(adapter, NULL);
    if (!stopped->globals)
        stopped->globals = inspection_new(&scope);
    return stopped->globals;
}

int handle_new(struct adapter *adapter, struct handle handle)
{
    array_push(adapter->stopped.handles, &handle);
    return adapter->stopped.first_handle + (int)utarray_len(adapter->stopped.handles) - 1;
}

struct error *handle_take(const struct request *request, const char *key, struct handle *handle)
{
    const struct stopped *stopped = &request->adapter->stopped;
    json_int_t number = 0;

    *handle = (struct handle){0};
    TRY(json_take(request->arguments, "{s?I}", key, &number));
    TRY(adapter_need_process(request->adapter));
    if (!number)
        return NULL;
    if (number < stopped->first_handle ||
        number - stopped->first_handle >= utarray_len(stopped->handles))
        return error_new(ERROR_INVALID, "%s %lld is unknown, or from before the program last ran",
                         key, number);
    *handle = ARRAY_DATA(struct handle, stopped->handles)[number - stopped->first_handle];
    return NULL;
}

struct error *on_threads(struct request *request)
{
    const struct process *process = request->adapter->process;
    AUTO(array_free) UT_array *threads = ARRAY_NEW(struct thread_name);
    json_t *list = json_array();

    request->body = json_pack("{so}", "threads", list);
    if (process)
        TRY(rpc_list_threads(process->session->rpc, process->handle, threads));
    ARRAY_FOREACH (const struct thread_name, thread, threads) {
        AUTO_FREE char *name = xasprintf("%s (%d)", thread->name, thread->tid);

        json_array_append_new(list,
                              json_pack("{siso}", "id", thread->tid, "name", json_text(name)));
    }
    return NULL;
}

static json_t *describe_frame(struct adapter *adapter, struct stopped_frame *frame, unsigned line)
{
    const struct source_frame *source = &frame->source;
    AUTO_FREE char *name =
        source->function ? xasprintf("%s%s", source->function, source->inlined ? " [inlined]" : "")
                         : xasprintf("0x%" PRIx64 "%s%s", frame->pc, source->module ? " in " : "",
                                     basename(source->module ?: ""));
    json_t *described = json_pack(
        "{sisosisisoso*}", "id", handle_new(adapter, (struct handle){HANDLE_FRAME, .frame = frame}),
        "name", json_text(name), "line", 0, "column", 0, "instructionPointerReference",
        json_word(frame->pc), "moduleId", source->module ? json_text(source->module) : NULL);

    if (sources_add_place(adapter, described, "source", source->file, line ?: source->line))
        json_object_set_new(described, "column", json_integer(!adapter->columns_start_at_0));
    else
        json_object_set_new(described, "presentationHint", json_string("subtle"));
    return described;
}

struct error *on_stack_trace(struct request *request)
{
    struct adapter *adapter = request->adapter;
    const struct stopped *stopped = &adapter->stopped;
    int tid, start = 0, levels = 0;
    struct stopped_frame *frame;

    TRY(json_take(request->arguments, "{sis?is?i}", "threadId", &tid, "startFrame", &start,
                  "levels", &levels));
    TRY(adapter_need_stop(adapter));
    struct backtrace *backtrace = frame_refs_backtrace(adapter, tid);
    if (!backtrace || start < 0 || levels < 0)
        return error_new(ERROR_INVALID,
                         backtrace ? "thread %d has no such frames" : "there is no thread %d", tid);
    json_t *frames = json_array();
    const size_t end = (size_t)start + MIN(levels ?: LIST_MAX, LIST_MAX);
    size_t index = start;
    for (; index < end && (frame = backtrace_frame(backtrace, index)); index++)
        json_array_append_new(
            frames,
            describe_frame(adapter, frame, !index && tid == stopped->tid ? stopped->line : 0));
    if (index < end && index && backtrace_frame(backtrace, index - 1) &&
        !backtrace_is_complete(backtrace)) {
        json_array_append_new(frames, json_pack("{sisssisiss}", "id",
                                                handle_new(adapter, (struct handle){0}), "name",
                                                "(the callers are unknown)", "line", 0, "column", 0,
                                                "presentationHint", "label"));
        index++;
    }
    /* Without totalFrames, the editor asks for more until it gets fewer frames than it asked for.
     * So if our own limit cut the list, totalFrames must say that there are more. */
    const bool is_cut = (!levels || levels > LIST_MAX) && index == end;
    const bool has_total = is_cut || (index < end && json_array_size(frames));
    index += is_cut && backtrace_frame(backtrace, index);
    request->body = json_pack("{soso*}", "stackFrames", frames, "totalFrames",
                              has_total ? json_integer((json_int_t)index) : NULL);
    return NULL;
}

struct error *on_scopes(struct request *request)
{
    static const char *const names[GROUP_COUNT] = {"Arguments", "Locals", "Globals", "Registers"};
    static const char *const hints[GROUP_COUNT] = {"arguments", "locals", NULL, "registers"};
    struct handle handle;

    TRY(handle_take(request, "frameId", &handle));
    json_t *scopes = json_array();
    /* Editors expand the first scope, so the locals come first. */
    static const enum variable_group order[] = {GROUP_LOCALS, GROUP_ARGUMENTS, GROUP_GLOBALS,
                                                GROUP_REGISTERS};
    for (size_t i = 0; handle.frame && i < COUNT_OF(order); i++)
        json_array_append_new(
            scopes,
            json_pack("{ssss*sisb}", "name", names[order[i]], "presentationHint", hints[order[i]],
                      "variablesReference",
                      handle_new(request->adapter,
                                 (struct handle){HANDLE_GROUP, handle.frame, .group = order[i]}),
                      "expensive", order[i] == GROUP_GLOBALS));
    request->body = json_pack("{so}", "scopes", scopes);
    return NULL;
}
