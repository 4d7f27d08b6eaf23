/* Handles continue, the steps, pause and terminate, and decides which stops to report to the
 * editor. */
#include "client/dap/running.h"

#include "client/dap/breakpoints.h"
#include "client/dap/frame_refs.h"
#include "client/dap/hits.h"
#include "client/dap/program_output.h"
#include "client/dap/requests.h"
#include "client/dap/sources.h"
#include "client/lib/target/siginfo.h"
#include "debuginfo/address_space/statements.h"
#include "debuginfo/address_space/symbols.h"

void running_reset(struct adapter *adapter)
{
    stepper_free(TAKE(adapter->stepper));
    watch_free(TAKE(adapter->entry));
    adapter->wanted_stop = NULL;
    adapter->is_terminating = false;
    frame_refs_forget(&adapter->stopped);
}

/* Sends the `stopped` event. Takes ownership of `details`, which may be NULL. */
static void report(struct adapter *adapter, pid_t tid, const char *reason, json_t *details)
{
    json_t *body =
        json_pack("{sssisb}", "reason", reason, "threadId", tid, "allThreadsStopped", true);

    stepper_free(TAKE(adapter->stepper));
    adapter->wanted_stop = NULL;
    adapter->stopped.tid = tid;
    json_object_update_new(body, details ?: json_object());
    /* Reloading the mappings would slow each step, so a step does it only if VmSize has changed. */
    const long size = proc_number(adapter->process->dir, "status", "VmSize", 0);
    if (TAKE_AS(adapter->mapped_size, size) != size || strcmp(reason, "step") != 0)
        address_space_reload(adapter->process->space);
    program_output_drain(adapter);
    sources_send_module_events(adapter);
    adapter_event(adapter, "stopped", body);
}

static struct error *continue_or_step(struct adapter *adapter)
{
    struct process *process = adapter->process;
    const struct stop_event *last = &process->last_stop;
    const bool is_past_trap = adapter->stopped.is_past_trap;
    struct step_progress progress;

    frame_refs_forget(&adapter->stopped);
    if (!adapter->stepper)
        return process_resume(process, NULL, 0, RESUME_ALL);
    TRY(stepper_advance(adapter->stepper, &progress));
    if (progress.is_done) {
        adapter->stopped.hidden_calls = progress.hidden_calls;
        adapter->stopped.is_past_trap = is_past_trap && last->tid == adapter->stepping_tid;
        report(adapter, adapter->stepping_tid, "step", NULL);
    }
    return NULL;
}

static bool report_signal(struct adapter *adapter, const struct stop_event *event)
{
    const int signal = (int)event->detail;
    struct stopped *stopped = &adapter->stopped;

    if ((adapter->is_terminating && signal == SIGTERM) ||
        !(signal_is_fatal(adapter->process, signal) ? adapter->stops_at_fatal
                                                    : adapter->stops_at_handled))
        return false;
    AUTO_FREE char *name = signal_name(signal);
    stopped->signal = signal;
    stopped->cause = signal_describe(adapter->process, event->tid, signal);
    report(adapter, event->tid, "exception",
           json_pack("{ssss}", "description", stopped->cause, "text", name));
    return true;
}

/* Whether our SIGTERM is about to kill the program, so that hits which arrive first can be ignored.
 * A program that blocks SIGTERM probably reads it from a signalfd, and lives on. */
static bool is_about_to_end(const struct adapter *adapter)
{
    return adapter->is_terminating && signal_is_fatal(adapter->process, SIGTERM) &&
           !signal_is_blocked(adapter->process, SIGTERM);
}

void running_take_stop(void *context, const struct stop *stop)
{
    struct adapter *adapter = context;
    const struct stop_event *event = stop->event;
    const bool is_entry = adapter->entry && stop->watch == adapter->entry;
    const char *reason;
    json_t *details;

    if (stop->process != adapter->process || adapter->is_killing)
        return;
    frame_refs_forget(&adapter->stopped);
    if (event->reason == STOPPED_AT_HIT && !adapter->wanted_stop && is_about_to_end(adapter))
        return adapter_say_error(adapter, continue_or_step(adapter));
    adapter->stopped.is_past_trap =
        event->reason == STOPPED_AT_HIT &&
        (!stop->watch || stop->watch->settings.access == ACCESS_EXECUTE);
    if (event->reason == STOPPED_AT_EXEC) {
        stepper_free(TAKE(adapter->stepper));
        breakpoints_disarm(adapter);
        adapter->run++;
        breakpoints_arm(adapter);
    }
    if (is_entry)
        watch_free(TAKE(adapter->entry));
    if (event->reason == STOPPED_BY_SIGNAL && report_signal(adapter, event))
        return;
    if (hits_should_stop(adapter, event->tid, &reason, &details)) {
        report(adapter, event->tid, is_entry ? "entry" : reason, details);
    } else if (is_entry) {
        frame_refs_hide_calls(adapter, event->tid, "main", 0);
        report(adapter, event->tid, "entry", NULL);
    } else if (adapter->wanted_stop || event->reason == STOPPED_BY_REQUEST) {
        const bool has_thread =
            adapter->wanted_tid && frame_refs_backtrace(adapter, adapter->wanted_tid);

        adapter->stopped.is_past_trap &= !has_thread || adapter->wanted_tid == event->tid;
        report(adapter, has_thread ? adapter->wanted_tid : event->tid,
               adapter->wanted_stop ?: "pause", NULL);
    } else {
        struct error *error = continue_or_step(adapter);

        if (error && error->code != ERROR_GONE && adapter->process->is_stopped)
            report(adapter, event->tid, "pause",
                   json_pack("{so}", "description", json_text(error->message)));
        adapter_say_error(adapter, error);
    }
}

static struct error *interrupt(struct adapter *adapter, const char *reason, pid_t tid)
{
    adapter->wanted_stop = reason;
    adapter->wanted_tid = tid;
    return process_interrupt(adapter->process);
}

/* stopOnEntry stops in main, or at the first instruction if there is no main. */
struct error *running_start(struct adapter *adapter, bool stops_on_entry)
{
    const struct watch_settings settings = {ACCESS_EXECUTE, .stop = STOP_SCOPE_PROCESS};
    struct process *process = adapter->process;
    struct symbol symbol;

    if (adapter->is_attached)
        return stops_on_entry && !process->is_stopped ? interrupt(adapter, "entry", 0) : NULL;
    if (stops_on_entry && !symbols_find_exact(process->space, "main", &symbol)) {
        report(adapter, process->last_stop.tid, "entry", NULL);
        return NULL;
    }
    if (stops_on_entry) {
        AUTO_FREE char *address =
            xasprintf("%#jx", (uintmax_t)statement_past_prologue(process->space, symbol.address));

        TRY(watch_add(process, address, &settings, NULL, &adapter->entry));
    }
    frame_refs_forget(&adapter->stopped);
    return process_start(process);
}

void running_send_continued(struct adapter *adapter)
{
    if (adapter->process && adapter->process->is_stopped && adapter->stopped.tid)
        adapter_event(
            adapter, "continued",
            json_pack("{sisb}", "threadId", adapter->stopped.tid, "allThreadsContinued", true));
}

/* A SIGTRAP comes from a breakpoint instruction in the program's own code. It is not delivered,
 * since that would kill the program. */
static bool is_at_own_trap(const struct adapter *adapter, pid_t tid)
{
    return adapter->stopped.signal == SIGTRAP && adapter->stopped.tid == tid;
}

static struct error *resume(struct adapter *adapter)
{
    const pid_t tid = adapter->stopped.tid;
    const struct thread_action without_signal = {tid, .replaces_signal = true};
    const bool drops_signal = is_at_own_trap(adapter, tid);

    if (!adapter->process->is_stopped)
        return NULL;
    hits_skip_at_pc(adapter, tid);
    frame_refs_forget(&adapter->stopped);
    return process_resume(adapter->process, &without_signal, drops_signal, RESUME_ALL);
}

struct error *on_continue(struct request *request)
{
    TRY(adapter_need_process(request->adapter));
    request->body = json_pack("{sb}", "allThreadsContinued", true);
    return resume(request->adapter);
}

/* Sends SIGTERM, so that the program can clean up. If it does not end, the session goes on. */
struct error *on_terminate(struct request *request)
{
    struct adapter *adapter = request->adapter;

    if (!adapter->process)
        return NULL;
    process_signal(adapter->process, SIGTERM);
    stepper_free(TAKE(adapter->stepper));
    adapter->is_terminating = true;
    running_send_continued(adapter);
    return resume(adapter);
}

static bool has_source(void *context, const char *file)
{
    return sources_can_open(context, file);
}

static struct error *step(struct request *request, enum step_kind kind)
{
    struct adapter *adapter = request->adapter;
    struct step_request how = {.kind = kind, .wants_source = has_source, .context = adapter};
    const char *granularity = "line";

    TRY(json_take(request->arguments, "{sis?s}", "threadId", &how.tid, "granularity",
                  &granularity));
    TRY(adapter_need_stop(adapter));
    how.by_instruction = !strcmp(granularity, "instruction");
    how.hidden_calls = how.tid == adapter->stopped.tid ? adapter->stopped.hidden_calls : 0;
    how.drops_signal = is_at_own_trap(adapter, how.tid);
    TRY(stepper_new(adapter->process, &how, &adapter->stepper));
    adapter->stepping_tid = how.tid;
    hits_skip_at_pc(adapter, how.tid);
    struct error *error = continue_or_step(adapter);
    if (error)
        stepper_free(TAKE(adapter->stepper));
    return error;
}

struct error *on_next(struct request *request)
{
    return step(request, STEP_OVER);
}

struct error *on_step_in(struct request *request)
{
    return step(request, STEP_INTO);
}

struct error *on_step_out(struct request *request)
{
    return step(request, STEP_OUT);
}

struct error *on_pause(struct request *request)
{
    pid_t tid = 0;

    TRY(json_take(request->arguments, "{s?i}", "threadId", &tid));
    TRY(adapter_need_process(request->adapter));
    return request->adapter->process->is_stopped ? NULL : interrupt(request->adapter, "pause", tid);
}

struct error *on_set_exception_breakpoints(struct request *request)
{
    struct adapter *adapter = request->adapter;
    json_t *filter;
    size_t index;

    adapter->stops_at_fatal = adapter->stops_at_handled = false;
    json_array_foreach (json_object_get(request->arguments, "filters"), index, filter) {
        adapter->stops_at_fatal |= !strcmp(json_string_value(filter) ?: "", "fatal");
        adapter->stops_at_handled |= !strcmp(json_string_value(filter) ?: "", "handled");
    }
    return NULL;
}

struct error *on_exception_info(struct request *request)
{
    const struct stopped *stopped = &request->adapter->stopped;
    pid_t tid;

    TRY(json_take(request->arguments, "{si}", "threadId", &tid));
    if (!stopped->cause || tid != stopped->tid)
        return error_new(ERROR_INVALID, "thread %d has not stopped for a signal", tid);
    AUTO_FREE char *name = signal_name(stopped->signal);
    request->body = json_pack(
        "{ssssss}", "exceptionId", name, "description", stopped->cause, "breakMode",
        signal_is_fatal(request->adapter->process, stopped->signal) ? "unhandled" : "always");
    return NULL;
}
