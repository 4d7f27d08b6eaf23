/* Handles the packets that start, attach to, detach from and kill processes. */
#include "base/strv.h"
#include "client/gdb/console.h"
#include "client/gdb/dispatch.h"
#include "client/gdb/nonstop.h"
#include "client/gdb/stops.h"

/* The pid that gdb assumes when it does not use the multiprocess extensions. */
enum { DEFAULT_PID = 42000 };

static struct error *reply_start(struct request *request, struct inferior *inferior)
{
    stops_describe_start(request->server, inferior);
    request->server->debugger.general = (struct thread_id){inferior->pid, inferior->stop.tid};
    if (request->server->debugger.is_non_stop)
        nonstop_stop_all(inferior);
    text_append(&request->reply, utstring_body(&request->server->last_stop));
    return NULL;
}

/* vRun. An empty program name means the previous program. */
static struct error *run(struct request *request)
{
    UT_array *command = request->server->startup.command;
    char **previous = utarray_front(command);
    AUTO_FREE char *program = previous ? TAKE(*previous) : NULL;
    struct inferior *inferior;

    startup_note_run(&request->server->startup, request->in.at);
    utarray_clear(command);
    do {
        AUTO_FREE char *word = parse_string(&request->in);
        const bool is_default = !utarray_len(command) && !word[0];

        if (is_default && !program)
            return console_print_error(server_launch(request->server, &inferior));
        strv_add(command, is_default ? program : word);
    } while (parse_accept(&request->in, ";"));
    strv_add(command, NULL);
    TRY(parse_end(&request->in));
    TRY(console_print_error(server_launch(request->server, &inferior)));
    return reply_start(request, inferior);
}

static struct error *attach(struct request *request)
{
    const pid_t pid = parse_int(&request->in);
    struct inferior *inferior;

    TRY(parse_end(&request->in));
    TRY(console_print_error(server_attach(request->server, pid, &inferior)));
    if (!request->server->debugger.is_non_stop)
        return reply_start(request, inferior);
    /* In non-stop mode, gdb takes the process to be running until it asks for its threads to
     * stop. */
    inferior->is_awaited = true;
    request->server->debugger.general = (struct thread_id){inferior->pid, ID_ANY};
    return reply_ok(request);
}

/* Finds the process whose pid follows `separator`, or the current one if there is no pid. */
static struct error *parse_process(struct request *request, const char *separator,
                                   struct inferior **inferior)
{
    if (!parse_accept(&request->in, separator))
        return server_current(request->server, inferior, NULL);
    const pid_t pid = parse_int(&request->in);
    TRY(parse_end(&request->in));
    if (pid == DEFAULT_PID && !request->server->debugger.knows_processes)
        return server_current(request->server, inferior, NULL);
    *inferior = server_find(request->server, pid);
    return *inferior ? NULL : error_new(ERROR_GONE, "there is no such process");
}

static struct error *detach(struct request *request)
{
    struct inferior *inferior;

    TRY(parse_process(request, ";", &inferior));
    server_announce(request->server, "Detaching from process %d", inferior->pid);
    TRY(server_detach(request->server, inferior));
    return reply_ok(request);
}

static struct error *kill_one(struct request *request)
{
    struct inferior *inferior;

    TRY(parse_process(request, ";", &inferior));
    TRY(server_kill(request->server, inferior));
    return reply_ok(request);
}

/* The `k` packet. gdb expects no reply, but lldb does. */
static struct error *kill_all(struct request *request)
{
    while (request->server->inferiors)
        error_free(server_kill(request->server, request->server->inferiors));
    text_append(&request->reply, "X09");
    request->has_no_reply = !request->server->debugger.is_lldb;
    return NULL;
}

/* The `R` packet. It has no reply; gdb asks for the stop reason next. */
static struct error *restart(struct request *request)
{
    struct inferior *inferior;

    TRY(kill_all(request));
    request->has_no_reply = true;
    utstring_clear(&request->server->last_stop);
    error_free(console_print_error(server_launch(request->server, &inferior)));
    return NULL;
}

static struct error *reply_attached(struct request *request)
{
    struct inferior *inferior;

    TRY(parse_process(request, ":", &inferior));
    text_append(&request->reply, inferior->was_attached ? "1" : "0");
    return NULL;
}

const struct handler process_handlers[] = {
    {"vRun;", run},
    {"vAttach;", attach},
    {"D", detach},
    {"vKill", kill_one},
    {"k", kill_all},
    {"R", restart},
    {"qAttached", reply_attached},
    {0},
};
