/* Handles gdb's `monitor` commands, which set and list debugd's own watches. */
#include <ctype.h>
#include <inttypes.h>

#include "client/gdb/console.h"
#include "client/gdb/dispatch.h"
#include "client/lib/watch/watch_spec.h"

/* `text` may name the variables of the frame that a `monitor frame` just before has chosen. */
static struct error *add_watch(struct server *server, const char *text, enum stop_scope stop)
{
    struct thread_id id = {ID_ANY, TAKE_AS(server->debugger.frame_thread, 0)};
    const size_t level = TAKE_AS(server->debugger.frame, 0);
    struct backtrace *backtrace;
    struct inferior *inferior;

    if (!server->inferiors)
        return watches_add(&server->watches, text, stop, NULL, NULL);
    TRY(id.tid ? server_choose(server, &id, &inferior)
               : server_current(server, &inferior, &id.tid));
    TRY(server_hold(server, inferior));
    if (!inferior->process)
        return error_new(ERROR_GONE, "the program has ended");
    /* This frees the slots of the watchpoints that gdb has removed. */
    server_settle_points(server);
    address_space_reload(inferior->process->space);
    TRY(backtrace_new(inferior->process, id.tid, 0, &backtrace));

    struct error *error = watches_add(&server->watches, text, stop, inferior->process,
                                      backtrace_frame(backtrace, level));
    backtrace_free(backtrace);
    return error;
}

static struct error *command_watch(struct server *server, char *text)
{
    return add_watch(server, text, STOP_SCOPE_PROCESS);
}

static struct error *command_log(struct server *server, char *text)
{
    return add_watch(server, text, STOP_SCOPE_NONE);
}

static struct error *command_frame(struct server *server, char *text)
{
    char *end;

    server->debugger.frame = strtoul(text, &end, 10);
    server->debugger.frame_thread = (pid_t)strtol(end, &end, 10);
    return *end || end == text ? error_new(ERROR_INVALID, "a frame is a number, from 0") : NULL;
}

static struct error *command_delete(struct server *server, char *text)
{
    bool found = !*text;

    for (struct named_watch *named = server->watches.list, *next; named; named = next) {
        char number[16];

        next = named->next;
        snprintf(number, sizeof number, "%u", named->number);
        if (!*text || !strcmp(text, number)) {
            watches_remove(named);
            found = true;
        }
    }
    return found ? NULL : error_new(ERROR_NOT_FOUND, "there is no watch %s; see `slots`", text);
}

static struct error *command_slots(struct server *server, UNUSED char *text)
{
    static const char *const kinds[] = {"break", "hbreak", "watch", "rwatch", "awatch"};
    const size_t length = utstring_len(&server->console);

    for (const struct named_watch *named = server->watches.list; named; named = named->next)
        console_print(&server->console, "%-2u %-6s %s%s%s (%s)", named->number,
                      named->settings.stop == STOP_SCOPE_NONE ? "log" : "watch", named->what,
                      named->settings.condition ? " if " : "", named->settings.condition ?: "",
                      named->state);
    for (const struct inferior *each = server->inferiors; each; each = each->next)
        for (const struct z_point *point = each->points; point; point = point->hh.next)
            if (point->key.type != POINT_SOFTWARE || point->condition)
                console_print(&server->console, "   %-6s %#" PRIx64 " of the debugger (%s, %s)",
                              kinds[point->key.type], point->key.address, point->watch.how,
                              engine_names[point->watch.engine]);
    if (utstring_len(&server->console) == length)
        console_print(&server->console, "No slot is in use.");
    return NULL;
}

static struct error *command_arguments(struct server *server, char *text)
{
    startup_set_typed_arguments(&server->startup, text);
    return NULL;
}

/* Each process gets the setting when it is next resumed. */
static struct error *set_user_only(struct server *server, bool is_on)
{
    server->is_user_only = is_on;
    for (struct inferior *each = server->inferiors; each; each = each->next)
        each->is_seized = false;
    console_print(&server->console, "User-only mode %s.", is_on ? "enabled" : "disabled");
    return NULL;
}

/* Apart from `user-only`, the settings and the answers are those of gdbserver. `debug` and
 * `remote-debug` both turn on the packet log. */
static struct error *command_set(struct server *server, char *text)
{
    const char *name = strsep(&text, " \t"), *value = text ? text + strspn(text, " \t") : "";
    const bool is_on = !strcmp(value, "1") || !strcmp(value, "all") || !strcmp(value, "timestamp");
    const bool is_valid = is_on || !strcmp(value, "0") || !strcmp(value, "none");
    const char *subject = !strcmp(name, "debug")          ? "Debug output"
                          : !strcmp(name, "remote-debug") ? "Protocol debug output"
                          : !strcmp(name, "debug-format") ? "All extra debug format options"
                                                          : NULL;

    if (is_valid && !strcmp(name, "user-only"))
        return set_user_only(server, is_on);
    if (!subject || !is_valid)
        return error_new(
            ERROR_INVALID,
            "the settings are user-only 0|1, remote-debug 0|1, and debug-format timestamp|none");
    *(strcmp(name, "debug-format") ? &server->transport->is_logged
                                   : &server->transport->logs_time) = is_on;
    console_print(&server->console, "%s %s.", subject, is_on ? "enabled" : "disabled");
    return NULL;
}

static struct error *command_exit(struct server *server, UNUSED char *text)
{
    server->is_done = true;
    return NULL;
}

static struct error *command_help(struct server *server, char *text);

static const struct command {
    const char *name, *arguments, *purpose;
    struct error *(*run)(struct server *server, char *text);
} commands[] = {
    {"watch", "WHAT [if COND]", "Stop when WHAT is written and COND is true", command_watch},
    {"log", "WHAT [if COND]", "Report each such write without stopping", command_log},
    {"frame", "N [TID]", "Use frame N's variables in the next watch or log", command_frame},
    {"delete", "[N]", "End watch or log number N, or all of them", command_delete},
    {"slots", "", "List the watches, and gdb's hardware breakpoints", command_slots},
    {"args", "[TEXT]", "Set the next run's arguments, which a shell parses", command_arguments},
    {"set", "remote-debug 0|1", "Print each packet on standard error", command_set},
    {"set", "user-only 0|1", "Do not stop at system calls", command_set},
    {"help", "", "Print this list", command_help},
    {"exit", "", "Quit the server", command_exit},
};

static struct error *command_help(struct server *server, UNUSED char *text)
{
    console_print(&server->console, "The following monitor commands are supported:");
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        console_print(&server->console, "  %-6s %-18s %s", commands[i].name, commands[i].arguments,
                      commands[i].purpose);
    console_print(&server->console, "Before WHAT you can put " WATCH_SPEC_OPTIONS ".");
    return NULL;
}

/* Returns the command, or NULL if it is unknown. `*line` is moved to its arguments. */
static const struct command *find_command(char **line)
{
    char *name = *line + strspn(*line, " \t");

    for (char *end = name + strlen(name); end > name && isspace((unsigned char)end[-1]);)
        *--end = '\0';
    const size_t length = strcspn(name, " \t");
    *line = name + length + strspn(name + length, " \t");
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (strlen(commands[i].name) == length && !strncasecmp(name, commands[i].name, length))
            return &commands[i];
    return NULL;
}

/* gdb turns an error reply into "protocol error", and a script then does not get the text before
 * it. So a failed command prints "error: ..." and replies OK. Only an unknown one gets an error
 * reply. */
static struct error *monitor(struct request *request)
{
    struct server *server = request->server;
    AUTO_FREE char *line = parse_string(&request->in);
    char *arguments = line;

    TRY(parse_end(&request->in));
    const struct command *command = find_command(&arguments);
    AUTO(error_free) struct error *error = command ? command->run(server, arguments) : NULL;
    if (error)
        console_print(&server->console, "error: %s", error->message);
    if (!command)
        console_print(&server->console, "Unknown monitor command; see `monitor help`.");
    console_flush(&server->console, server->transport);
    return command ? reply_ok(request) : error_new(ERROR_INVALID, "there is no such command");
}

const struct handler monitor_handlers[] = {{"qRcmd,", monitor}, {0}};
