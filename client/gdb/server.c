/* Manages the server's processes: launching, attaching, forks, resuming, detaching and killing. */
#include "client/gdb/server.h"

#include <sys/wait.h>
#include <utlist.h>

#include "base/strv.h"
#include "client/gdb/console.h"
#include "client/lib/target/exit_status.h"

enum { HIT_STACK_DEPTH = 16 };

void server_announce(const struct server *server, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *line = xvasprintf(format, arguments);
    va_end(arguments);
    if (!server->is_quiet)
        fprintf(stderr, "%s\n", line);
}

static void drop_queued_stop(struct server *server, struct queued_stop *stop)
{
    DL_DELETE(server->queued_stops, stop);
    free(stop->reply);
    free(stop);
}

void server_pop_queued_stop(struct server *server)
{
    drop_queued_stop(server, server->queued_stops);
}

void server_drop_queued_stops(struct server *server, pid_t pid)
{
    struct queued_stop *stop, *next;

    DL_FOREACH_SAFE (server->queued_stops, stop, next)
        if (pid == ID_ALL || stop->pid == pid)
            drop_queued_stop(server, stop);
}

static struct inferior *add_inferior(struct server *server, struct process *process)
{
    struct inferior *inferior = inferior_new(process, &server->debugger.offers_xml);

    DL_APPEND(server->inferiors, inferior);
    return inferior;
}

/* Changes the terminal's foreground process group. A program that we start is a job of its own, as
 * in a shell. */
static void pass_terminal(pid_t from, pid_t to)
{
    if (tcgetpgrp(STDIN_FILENO) == from)
        tcsetpgrp(STDIN_FILENO, to);
}

void server_remove(struct server *server, struct inferior *inferior)
{
    if (!inferior->was_attached)
        pass_terminal(inferior->pid, getpgrp());
    server_drop_queued_stops(server, inferior->pid);
    DL_DELETE(server->inferiors, inferior); // NOLINT(*NullDereference): it is in the list
    inferior_free(inferior);
}

static void adopt_child(struct server *server, struct inferior *parent)
{
    const pid_t pid = (pid_t)parent->stop.detail;
    struct process *process;
    AUTO(error_free) struct error *error = process_adopt(server->session, pid, &process);

    if (error) {
        fprintf(stderr, "child process %d is not debugged: %s\n", pid, error->message);
        error_free(rpc_detach(server->session->rpc, pid, false));
        return;
    }
    struct inferior *child = add_inferior(server, process);
    child->was_attached = parent->was_attached;
    child->hidden_by = parent->pid;
    child->vfork_parent = parent->stop.reason == STOPPED_AT_VFORK ? parent->pid : 0;
    z_points_inherit(&child->points, parent->points);
}

/* One change of a size or a text takes several writes, and only the last one is reported. The
 * debugger hears of the others only if they end a step or trigger one of its own watchpoints. */
static void take_filtered_hit(struct inferior *inferior)
{
    struct stop_event *stop = &inferior->stop;
    const struct thread_action *action = inferior_action_of(inferior, stop->tid);
    const struct z_point *point =
        watch_stops_next(inferior->watch_stops, inferior->points, stop->tid);

    if (point) {
        stop->event.watch = point->watch.id;
        inferior->is_at_named_watch = false;
    } else if (action && action->steps) {
        stop->reason = STOPPED_AFTER_STEP;
    } else {
        watch_stops_forget(inferior->watch_stops, inferior->points, stop->tid);
        stop->reason = STOPPED_BY_REQUEST;
        inferior->is_at_filtered_hit = true;
    }
}

static void on_stop(void *context, const struct stop *stop)
{
    struct server *server = context;
    struct inferior *inferior = stop->process->data;
    const enum stop_reason reason = stop->event->reason;
    const bool has_printed_hit = TAKE_AS(server->watches.stopping_tid, 0) == stop->event->tid;

    inferior_take_stop(inferior, stop->event);
    inferior->is_at_named_watch = stop->watch;
    inferior->is_at_ignored_access =
        reason == STOPPED_AT_HIT &&
        !watch_stops_take_stop(inferior->watch_stops, stop->event->tid, stop->event->event.watch);
    if (stop->is_filtered && stop->watch && !has_printed_hit)
        take_filtered_hit(inferior);
    if (inferior->is_at_filtered_hit)
        return;
    range_step_end(&inferior->range_step, inferior->process, &inferior->stop);
    inferior->has_pending_stop = true;
    if (reason == STOPPED_AT_FORK || reason == STOPPED_AT_VFORK)
        adopt_child(server, inferior);
}

static void on_record(void *context, struct process *process, const struct event *event)
{
    struct server *server = context;
    struct inferior *inferior = process->data;

    if (inferior && event->type == EVENT_HIT)
        watch_stops_take_hit(inferior->watch_stops, inferior->points, process,
                             (const struct hit_event *)event, &server->console);
}

static void on_process_exit(void *context, struct process *process, int status)
{
    struct server *server = context;
    struct inferior *inferior = process->data;

    if (!inferior)
        return;
    /* The daemon knows no status if it has detached for a leak check. waitpid fails at once if the
     * process is not our child. */
    if (waitpid(process->pid, status < 0 ? &status : NULL, 0) < 0 && status < 0)
        status = process_read_status(process);
    if (status < 0)
        console_print(&server->console,
                      "debugd: the status of process %d is unknown, and is shown as SIGKILL",
                      process->pid);
    inferior_take_stop(inferior, &(struct stop_event){.reason = STOPPED_BY_EXIT, .detail = status});
    inferior->process = NULL;
    inferior->has_pending_stop = true;
}

static void on_notice(void *context, const struct watch *watch, const char *message)
{
    struct server *server = context;

    if (watch)
        watches_on_notice(context, watch, message);
    else
        console_print(&server->console, "debugd: %s", message);
}

static void reset_debugger(struct server *server)
{
    server->debugger = (struct debugger){.withheld = {[SIGTRAP] = true, [SIGINT] = true}};
}

struct error *server_open(struct server *server, const char *socket)
{
    const struct session_settings settings = {
        .socket = socket, .stacks.depth = HIT_STACK_DEPTH, .wants_pointees = true};
    const struct session_handlers handlers = {.hit = watches_on_hit,
                                              .drops = watches_on_drops,
                                              .change = watches_on_change,
                                              .notice = on_notice,
                                              .stop = on_stop,
                                              .exit = on_process_exit,
                                              .record = on_record};

    reset_debugger(server);
    utstring_init(&server->last_stop);
    utstring_init(&server->document);
    utstring_init(&server->console);
    server->watches.console = &server->console;
    server->files = ARRAY_NEW(int);
    server->file_root = -1;
    server->saved_registers = strv_new();
    return session_open(&settings, &handlers, server, &server->session);
}

struct inferior *server_find(const struct server *server, pid_t pid)
{
    struct inferior *inferior;

    DL_SEARCH_SCALAR(server->inferiors, inferior, pid, pid);
    return inferior;
}

struct error *server_choose(struct server *server, struct thread_id *id, struct inferior **result)
{
    struct inferior *inferior;

    DL_FOREACH (server->inferiors, inferior) {
        const pid_t tid = id->tid > 0 ? id->tid : inferior->stop.tid;

        if (!inferior->process || inferior->hidden_by || (id->pid > 0 && id->pid != inferior->pid))
            continue;
        if (inferior_has_thread(inferior, tid)) {
            *id = (struct thread_id){inferior->pid, tid};
        } else {
            const struct thread_name *first = utarray_front(inferior_threads(inferior));

            if (id->tid > 0 || !first)
                continue;
            *id = (struct thread_id){inferior->pid, first->tid};
        }
        *result = inferior;
        return NULL;
    }
    return error_new(ERROR_GONE, server->inferiors ? "there is no such thread"
                                                   : "no program is running: start one, or attach");
}

struct error *server_current(struct server *server, struct inferior **inferior, pid_t *tid)
{
    struct thread_id id = server->debugger.general;

    if (!tid)
        id.tid = ID_ANY;
    if (!server_find(server, id.pid))
        id = (struct thread_id){ID_ANY, ID_ANY};
    TRY(server_choose(server, &id, inferior));
    if (tid)
        *tid = id.tid;
    return NULL;
}

static struct error *seize(const struct server *server, struct inferior *inferior)
{
    const struct debugger *debugger = &server->debugger;
    int signals[NSIG];
    struct seize_request request = {.signals = signals,
                                    .forks = debugger->knows_forks,
                                    .execs = true,
                                    .is_raw = true,
                                    .user_only = server->is_user_only};

    if (inferior->is_seized && !memcmp(inferior->passed, debugger->passed, sizeof inferior->passed))
        return NULL;
    for (int signal = 1; signal < NSIG; signal++)
        if (!debugger->passed[signal])
            signals[request.signal_count++] = signal;
    TRY(process_seize(inferior->process, &request));
    inferior->is_seized = true;
    memcpy(inferior->passed, debugger->passed, sizeof inferior->passed);
    return NULL;
}

/* Whether only stepping threads will run. Any signal stops those, so the list of passed signals
 * need not be sent. That saves two calls at each breakpoint, where gdb changes the list twice. */
static bool only_steps(const UT_array *actions, enum resume_scope scope)
{
    ARRAY_FOREACH (const struct thread_action, action, actions)
        if (!action->steps)
            return false;
    return scope == RESUME_ONLY_NAMED;
}

struct error *server_run(struct server *server, struct inferior *inferior, const UT_array *actions,
                         enum resume_scope scope)
{
    struct error *error =
        (inferior->is_seized && only_steps(actions, scope) ? NULL : seize(server, inferior))
            ?: process_resume(inferior->process, ARRAY_DATA(struct thread_action, actions),
                              utarray_len(actions), scope);

    /* If the process has been killed, its exit event is still to come, so that is no error. */
    if (error && error->code != ERROR_GONE)
        return error;
    error_free(error);
    inferior_take_resume(inferior, actions, scope);
    return NULL;
}

void server_settle_points(struct server *server)
{
    for (struct inferior *each = server->inferiors; each; each = each->next)
        if (each->process && !each->hidden_by)
            z_points_settle(&each->points, each->process);
}

static struct error *await_stop(struct server *server, const struct inferior *inferior)
{
    while (inferior->is_running)
        TRY(session_wait(server->session));
    return NULL;
}

struct error *server_hold(struct server *server, struct inferior *inferior)
{
    if (inferior->is_running) {
        struct error *error = process_interrupt(inferior->process);

        if (error && error->code != ERROR_GONE)
            return error;
        error_free(error);
        TRY(await_stop(server, inferior));
        inferior->has_pending_stop = inferior->stop.reason != STOPPED_BY_REQUEST;
    }
    if (TAKE_AS(inferior->is_at_filtered_hit, false) && inferior->process)
        range_step_end(&inferior->range_step, inferior->process, &inferior->stop);
    return NULL;
}

/* Runs a shell or wrapper until it execs the next program. The debugger is not told. */
static struct error *run_wrapper(struct server *server, struct inferior *inferior)
{
    TRY(process_resume(inferior->process, NULL, 0, RESUME_ALL));
    inferior->is_running = true;
    TRY(await_stop(server, inferior));
    inferior->has_pending_stop = false;
    if (inferior->process)
        return NULL;
    server_remove(server, inferior);
    return error_new(ERROR_GONE, "the shell or wrapper ended without running the program");
}

struct error *server_launch(struct server *server, struct inferior **result)
{
    struct process *process;
    unsigned execs_left;

    TRY(startup_launch(&server->startup, server->session, &process, &execs_left));
    struct inferior *inferior = add_inferior(server, process);
    inferior_take_stop(inferior, &process->last_stop);
    while (execs_left--)
        TRY(run_wrapper(server, inferior));
    pass_terminal(getpgrp(), inferior->process->pid);
    server_announce(server, "Process %s created; pid = %d",
                    *ARRAY_DATA(char *, server->startup.command), inferior->pid);
    watches_carry_over(&server->watches, inferior->process);
    *result = inferior;
    return NULL;
}

struct error *server_attach(struct server *server, pid_t pid, struct inferior **result)
{
    struct process *process;

    TRY(process_attach(server->session, pid, &process));
    struct inferior *inferior = add_inferior(server, process);
    inferior->was_attached = inferior->is_running = true;
    struct error *error = server_hold(server, inferior);
    if (!error && inferior->process) {
        server_announce(server, "Attached; pid = %d", inferior->pid);
        watches_carry_over(&server->watches, inferior->process);
        *result = inferior;
        return NULL;
    }
    if (inferior->process)
        error_free(process_detach(process, false));
    server_remove(server, inferior);
    return error ?: error_new(ERROR_GONE, "process %d has ended", pid);
}

static struct inferior *hidden_child_of(const struct server *server, pid_t pid)
{
    struct inferior *child;

    DL_SEARCH_SCALAR(server->inferiors, child, hidden_by, pid);
    return child;
}

/* Drops the pending signals that gdb does not want delivered, such as SIGINT. The daemon would
 * deliver them on detach, and only resuming the thread can cancel one. */
static void cancel_withheld_signals(const struct server *server, struct inferior *inferior)
{
    AUTO(array_free) UT_array *actions = ARRAY_NEW(struct thread_action);

    ARRAY_FOREACH (const struct reported_signal, held, inferior->signalled)
        if (server->debugger.withheld[held->signal])
            array_push(actions, &(struct thread_action){.tid = held->tid, .replaces_signal = true});
    if (utarray_len(actions) && !inferior->is_running) {
        error_free(rpc_seize(server->session->rpc, inferior->pid, &(struct seize_request){0}));
        error_free(process_resume(inferior->process, ARRAY_DATA(struct thread_action, actions),
                                  utarray_len(actions), RESUME_ONLY_NAMED));
    }
}

struct error *server_detach(struct server *server, struct inferior *inferior)
{
    struct error *error = NULL;

    if (inferior->thread_stops && utarray_len(inferior->signalled))
        error_free(server_hold(server, inferior));
    /* A vfork child shares its parent's memory, so breakpoints that gdb removed there must really
     * go. */
    z_points_remove_all(&inferior->points);
    server_settle_points(server);
    for (struct inferior *child; (child = hidden_child_of(server, inferior->pid));)
        error_free(server_detach(server, child));
    if (inferior->process) {
        cancel_withheld_signals(server, inferior);
        error = process_detach(inferior->process, false);
    }
    server_remove(server, inferior);
    return error;
}

struct error *server_kill(struct server *server, struct inferior *inferior)
{
    struct error *error = NULL;

    if (inferior->process)
        process_signal(inferior->process, SIGKILL);
    while (inferior->process && !error)
        error = session_wait(server->session);
    for (struct inferior *child; (child = hidden_child_of(server, inferior->pid));)
        error_free(server_kill(server, child));
    if (inferior->process)
        error_free(process_detach(inferior->process, false));
    server_remove(server, inferior);
    return error;
}

static struct inferior *first_to_detach(const struct server *server)
{
    struct inferior *inferior = server->inferiors;

    while (inferior && inferior->process && !inferior->was_attached)
        inferior = inferior->next;
    return inferior;
}

void server_forget_debugger(struct server *server)
{
    for (struct inferior *each = server->inferiors; each; each = each->next) {
        z_points_remove_all(&each->points);
        each->is_seized = false;
        if (!each->was_attached)
            error_free(server_hold(server, each));
    }
    while (server->watches.list)
        watches_remove(server->watches.list);
    server_settle_points(server);
    for (struct inferior *inferior; (inferior = first_to_detach(server));)
        error_free(server_detach(server, inferior));
    for (struct inferior *each = server->inferiors; each; each = each->next) {
        inferior_forget_thread_stops(each);
        regmap_free(TAKE(each->regmap));
    }
    server_drop_queued_stops(server, ID_ALL);

    ARRAY_FOREACH (const int, fd, server->files)
        close(*fd);
    utarray_clear(server->files);
    cleanup_close(&(int){TAKE_FD(server->file_root)});
    utarray_clear(server->saved_registers);
    utstring_clear(&server->console);
    utstring_clear(&server->last_stop);
    reset_debugger(server);
}

void server_close(struct server *server)
{
    if (server->session)
        server_forget_debugger(server);
    while (server->inferiors)
        error_free(server_kill(server, server->inferiors));
    session_free(server->session);
    utstring_done(&server->last_stop);
    utstring_done(&server->document);
    utstring_done(&server->console);
    array_free(server->files);
    array_free(server->saved_registers);
}
