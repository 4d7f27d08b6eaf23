/* Handles the requests that start and end the program: initialize, launch, attach,
 * configurationDone, restart and disconnect. */
#include "client/dap/lifecycle.h"

#include <errno.h>
#include <sys/wait.h>

#include "client/dap/breakpoints.h"
#include "client/dap/command.h"
#include "client/dap/hits.h"
#include "client/dap/program_output.h"
#include "client/dap/requests.h"
#include "client/dap/running.h"
#include "client/dap/sources.h"
#include "client/dap/terminal.h"
#include "client/lib/target/siginfo.h"

enum { STATUS_FOR_SIGNAL = 128, HIT_STACK_DEPTH = 8 };

struct error *on_initialize(struct request *request)
{
    static const char *const capabilities[] = {
        "supportsConfigurationDoneRequest",
        "supportsFunctionBreakpoints",
        "supportsConditionalBreakpoints",
        "supportsHitConditionalBreakpoints",
        "supportsLogPoints",
        "supportsInstructionBreakpoints",
        "supportsDataBreakpoints",
        "supportsDataBreakpointBytes",
        "supportsEvaluateForHovers",
        "supportsClipboardContext",
        "supportsSetVariable",
        "supportsSetExpression",
        "supportsValueFormattingOptions",
        "supportsModulesRequest",
        "supportsRestartRequest",
        "supportsTerminateRequest",
        "supportTerminateDebuggee",
        "supportSuspendDebuggee",
        "supportsExceptionInfoRequest",
        "supportsDelayedStackTraceLoading",
        "supportsReadMemoryRequest",
        "supportsWriteMemoryRequest",
        "supportsDisassembleRequest",
        "supportsSteppingGranularity",
    };
    struct adapter *adapter = request->adapter;
    int lines_start_at_1 = true, columns_start_at_1 = true, has_terminals = false;
    const char *path_format = "path";

    TRY(json_take(request->arguments, "{s?bs?bs?bs?s}", "linesStartAt1", &lines_start_at_1,
                  "columnsStartAt1", &columns_start_at_1, "supportsRunInTerminalRequest",
                  &has_terminals, "pathFormat", &path_format));
    adapter->wants_uris = !strcmp(path_format, "uri");
    if (!adapter->wants_uris && strcmp(path_format, "path") != 0)
        return error_new(ERROR_UNSUPPORTED, "pathFormat must be path or uri");
    adapter->lines_start_at_0 = !lines_start_at_1;
    adapter->columns_start_at_0 = !columns_start_at_1;
    adapter->has_terminals = has_terminals;
    request->body =
        json_pack("{s[{sssssb}{sssssb}]}", "exceptionBreakpointFilters", "filter", "fatal", "label",
                  "Fatal signals", "default", true, "filter", "handled", "label",
                  "Signals that the program handles", "default", false);
    for (size_t i = 0; i < COUNT_OF(capabilities); i++)
        json_object_set_new(request->body, capabilities[i], json_true());
    return NULL;
}

static void forget_process(struct adapter *adapter)
{
    running_reset(adapter);
    breakpoints_disarm(adapter);
    adapter->process = NULL;
    sources_send_module_events(adapter);
}

static void take_exit(void *context, struct process *process, int status)
{
    struct adapter *adapter = context;

    if (process != adapter->process)
        return;
    if (!adapter->is_attached)
        TEMP_FAILURE_RETRY(waitpid(process->pid, &status, 0));
    program_output_drain(adapter);
    forget_process(adapter);
    if (adapter->is_killing)
        return;
    if (status >= 0 && WIFSIGNALED(status)) {
        AUTO_FREE char *name = signal_name(WTERMSIG(status));

        adapter_say(adapter, "The program was killed by %s.", name);
    }
    if (status >= 0)
        adapter_event(adapter, "exited",
                      json_pack("{si}", "exitCode",
                                WIFSIGNALED(status) ? STATUS_FOR_SIGNAL + WTERMSIG(status)
                                                    : WEXITSTATUS(status)));
    adapter_event(adapter, "terminated", NULL);
}

static void take_notice(void *context, const struct watch *watch, const char *message)
{
    adapter_say(context, "%s%s%s", watch ? watch->what : "", watch ? ": " : "", message);
}

/* This event is sent at once. Deferred, it would wait for the request that needs the download. */
static void take_download_progress(void *context, const char *message)
{
    struct adapter *adapter = context;
    json_t *deferred = TAKE(adapter->deferred);

    adapter_say(adapter, "%s", message);
    adapter->deferred = deferred;
    fflush(adapter->out);
}

static void take_drops(void *context, const struct watch *watch, const struct drop_counts *drops)
{
    if (drops->lost)
        adapter_say(context, "%s: %ju hits were lost here", watch->what, (uintmax_t)drops->lost);
}

static struct error *open_session(struct adapter *adapter)
{
    static const struct session_handlers handlers = {.hit = hits_take,
                                                     .drops = take_drops,
                                                     .change = breakpoints_take_change,
                                                     .notice = take_notice,
                                                     .stop = running_take_stop,
                                                     .exit = take_exit};
    const struct session_settings settings = {adapter->socket, .stacks.depth = HIT_STACK_DEPTH,
                                              .wants_pointees = true};

    if (adapter->session)
        return NULL;
    TRY(session_open(&settings, &handlers, adapter, &adapter->session));
    module_cache_on_download(adapter->session->modules, take_download_progress, adapter);
    return NULL;
}

static struct error *detach(struct adapter *adapter, bool leave_stopped)
{
    struct process *process = adapter->process;

    if (!process)
        return NULL;
    forget_process(adapter);
    return process_detach(process, leave_stopped);
}

/* Kills the program and waits for it. The editor gets no `exited` event. */
static struct error *kill_process(struct adapter *adapter)
{
    struct error *error = NULL;

    if (!adapter->process)
        return NULL;
    /* A launched program leads its own process group, so this kills its children too. */
    if (!adapter->is_attached)
        killpg(adapter->process->pid, SIGKILL);
    process_signal(adapter->process, SIGKILL);
    adapter->is_killing = true;
    while (adapter->process && !error)
        error = session_wait(adapter->session);
    adapter->is_killing = false;
    return error;
}

void lifecycle_dispatch(struct adapter *adapter)
{
    struct error *error = session_dispatch(adapter->session);

    if (!error)
        return;
    adapter_say(adapter, "%s", error->message);
    error_free(error);
    error_free(detach(adapter, false));
    session_free(TAKE(adapter->session));
    adapter_event(adapter, "terminated", NULL);
}

static void start_own_session(UNUSED void *context)
{
    setsid();
}

static struct error *launch(struct adapter *adapter)
{
    AUTO(command_done) struct command command = {0};
    AUTO(fd_list_close) struct fd_list outputs = {0};
    const bool has_terminal = adapter->terminal.link >= 0;
    sigset_t none;

    sigemptyset(&none);
    TRY(command_parse(adapter->configuration, &command));
    if (!has_terminal)
        TRY(program_output_open(adapter, &outputs));
    const struct launch how = {
        .arguments = ARRAY_DATA(char *, command.arguments),
        .environment = ARRAY_DATA(char *, command.environment),
        .directory = command.directory,
        .stdio = has_terminal ? adapter->terminal.stdio.fds : outputs.fds,
        .signal_mask = &none,
        .prepare = start_own_session,
        /* By default, so that a data breakpoint on an address is still right after a restart. */
        .disables_aslr = !json_is_false(json_object_get(adapter->configuration, "disableASLR"))};
    return process_launch(adapter->session, &how, &adapter->process);
}

static struct error *attach(struct adapter *adapter)
{
    json_t *given = json_object_get(adapter->configuration, "pid")
                        ?: json_object_get(adapter->configuration, "processId");
    AUTO_FREE char *number =
        json_is_integer(given) ? xasprintf("%lld", json_integer_value(given)) : NULL;
    const char *text = number ?: json_string_value(given);
    pid_t pid;

    if (!text)
        return error_new(ERROR_INVALID, "attach needs pid: a process's number, or its name");
    TRY(process_find(text, &pid));
    return process_attach(adapter->session, pid, &adapter->process);
}

static bool is_set(const struct adapter *adapter, const char *key)
{
    return json_is_true(json_object_get(adapter->configuration, key));
}

static struct error *start(struct adapter *adapter)
{
    return running_start(adapter, is_set(adapter, "stopOnEntry") && !is_set(adapter, "noDebug"));
}

static struct error *begin(struct adapter *adapter)
{
    struct seize_request seize = signals_of_interest();

    seize.execs = true;
    seize.user_only = is_set(adapter, "userOnly");
    TRY(sources_check_map(adapter->configuration));
    TRY(open_session(adapter));
    TRY(adapter->is_attached ? attach(adapter) : launch(adapter));
    struct process *process = adapter->process;
    struct error *error = is_set(adapter, "noDebug") ? NULL : process_seize(process, &seize);
    if (error) {
        error_free(adapter->is_attached ? detach(adapter, false) : kill_process(adapter));
        return error;
    }
    adapter->run++;
    adapter_event(adapter, "process",
                  json_pack("{sosisbsssi}", "name", json_text(process->name), "systemProcessId",
                            process->pid, "isLocalProcess", true, "startMethod",
                            adapter->is_attached ? "attach" : "launch", "pointerSize",
                            8 * process->arch->word_size));
    sources_send_module_events(adapter);
    breakpoints_arm(adapter);
    if (adapter->is_configured)
        return start(adapter);
    adapter_event(adapter, "initialized", NULL);
    return NULL;
}

static struct error *configure(struct adapter *adapter, json_t *configuration, bool is_attached)
{
    if (adapter->process || adapter->waiting_launch)
        return error_new(ERROR_INVALID,
                         "this adapter is already debugging a program; start a second adapter");
    json_incref(configuration);
    json_decref(adapter->configuration);
    adapter->configuration = configuration;
    adapter->is_attached = is_attached;
    return NULL;
}

struct error *on_launch(struct request *request)
{
    struct adapter *adapter = request->adapter;
    const char *console = "internalConsole", *program = "";

    TRY(json_take(request->arguments, "{s?ss?s}", "console", &console, "program", &program));
    TRY(configure(adapter, request->arguments, false));
    const bool is_external = !strcmp(console, "externalTerminal");
    if (!strcmp(console, "internalConsole"))
        return begin(adapter);
    if (!is_external && strcmp(console, "integratedTerminal") != 0)
        return error_new(ERROR_INVALID,
                         "console must be internalConsole, integratedTerminal or externalTerminal");
    if (!adapter->has_terminals)
        return error_new(ERROR_UNSUPPORTED,
                         "this editor cannot open a terminal; set console to internalConsole");
    TRY(terminal_request(adapter, is_external, basename(program)));
    adapter->waiting_launch = json_incref(request->message);
    return NULL;
}

void lifecycle_take_terminal(struct adapter *adapter, struct error *error)
{
    AUTO(json_decref) json_t *request = TAKE(adapter->waiting_launch);

    if (!request) {
        error_free(error);
        return;
    }
    adapter_defer(adapter);
    error = error ?: begin(adapter);
    if (error)
        terminal_close(&adapter->terminal);
    adapter_respond(adapter, request, NULL, error);
    adapter_release(adapter);
}

struct error *on_attach(struct request *request)
{
    TRY(configure(request->adapter, request->arguments, true));
    return begin(request->adapter);
}

struct error *on_configuration_done(struct request *request)
{
    struct adapter *adapter = request->adapter;

    if (TAKE_AS(adapter->is_configured, true) || !adapter->process)
        return NULL;
    return start(adapter);
}

struct error *on_restart(struct request *request)
{
    struct adapter *adapter = request->adapter;
    json_t *configuration = json_object_get(request->arguments, "arguments");

    if (!adapter->configuration || adapter->waiting_launch)
        return error_new(ERROR_INVALID, "there is nothing to restart: launch or attach first");
    running_send_continued(adapter);
    TRY(adapter->is_attached ? detach(adapter, false) : kill_process(adapter));
    TRY(configure(adapter, json_object_size(configuration) ? configuration : adapter->configuration,
                  adapter->is_attached));
    struct error *error = begin(adapter);
    if (error && !adapter->process)
        adapter_event(adapter, "terminated", NULL);
    return error;
}

struct error *on_disconnect(struct request *request)
{
    struct adapter *adapter = request->adapter;
    int terminates = !adapter->is_attached, suspends = false;

    TRY(json_take(request->arguments, "{s?bs?b}", "terminateDebuggee", &terminates,
                  "suspendDebuggee", &suspends));
    adapter->is_over = true;
    if (adapter->process)
        adapter_event(adapter, "terminated", NULL);
    return terminates ? kill_process(adapter) : detach(adapter, suspends);
}

void lifecycle_end(struct adapter *adapter)
{
    if (!adapter->is_attached)
        error_free(kill_process(adapter));
    error_free(detach(adapter, false));
    session_free(TAKE(adapter->session));
    program_output_close(adapter);
    terminal_close(&adapter->terminal);
    json_decref(TAKE(adapter->configuration));
    json_decref(TAKE(adapter->waiting_launch));
}
