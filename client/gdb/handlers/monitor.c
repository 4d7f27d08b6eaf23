/* `monitor` commands: watches whose conditions are judged at the target. */
#include <ctype.h>
#include <inttypes.h>

#include "client/gdb/console.h"
#include "client/gdb/dispatch.h"
#include "client/lib/backtrace.h"

/* Cuts "WHAT if CONDITION" in two, and returns the second part or NULL. */
static const char *split_condition(char *text)
{
    for (char *at = text; (at = strstr(at, "if")); at++) {
        if (at > text && isspace((unsigned char)at[-1]) && !isalnum((unsigned char)at[2]) &&
            at[2] != '_') {
            for (char *end = at; end > text && isspace((unsigned char)end[-1]);)
                *--end = '\0';
            return at + 2 + strspn(at + 2, " \t");
        }
    }
    return NULL;
}

static struct error *parse_option(const char *option, struct watch_settings *settings)
{
    if (!strcmp(option, "--changes"))
        settings->changes = true;
    else if (!strcmp(option, "--follow"))
        settings->follow = true;
    else if (!strcmp(option, "--read") || !strcmp(option, "--any"))
        settings->access = option[2] == 'r' ? ACCESS_READ : ACCESS_ANY;
    else
        return error_new(ERROR_INVALID, "%s is none of --read, --any, --changes, --follow", option);
    return NULL;
}

static struct error *add_watch(struct server *server, char *text, enum hold stop)
{
    const size_t level = TAKE_AS(server->debugger.frame, 0);
    struct thread_id id = {ID_ANY, TAKE_AS(server->debugger.frame_thread, 0)};
    struct watch_settings settings = {.stop = stop};
    struct backtrace *backtrace;
    struct inferior *inferior;
    struct watch *watch;

    for (; text && !strncmp(text, "--", 2); text = text ? text + strspn(text, " \t") : NULL)
        TRY(parse_option(strsep(&text, " \t"), &settings));
    if (!text || !*text)
        return error_new(ERROR_INVALID, "name what to watch, as in: watch cfg.limit if new < 0");
    settings.condition = split_condition(text);
    TRY(id.tid ? server_choose(server, &id, &inferior)
               : server_current(server, &inferior, &id.tid));
    /* Slots that gdb has given up are free for this. */
    server_settle_points(server);
    space_reload(inferior->process->space);
    TRY(backtrace_new(inferior->process, id.tid, 0, &backtrace));
    const struct held_frame *frame = backtrace_frame(backtrace, level);
    settings.frame = frame ? &frame->place : NULL;
    struct watch_label *label = NEW(struct watch_label);
    label->number = server->watch_count + 1;
    struct error *error = watch_add(inferior->process, text, &settings, label, &watch);
    backtrace_free(backtrace);
    server->watch_count += !error;
    if (error)
        free(label);
    return error;
}

static struct error *command_watch(struct server *server, char *text)
{
    return add_watch(server, text, HOLD_PROCESS);
}

static struct error *command_log(struct server *server, char *text)
{
    return add_watch(server, text, HOLD_NONE);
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

    for (struct watch *watch = server->session->watches, *next; watch; watch = next) {
        char number[16];

        next = watch->next;
        snprintf(number, sizeof number, "%u", watch_number(watch));
        if (!*text || !strcmp(text, number)) {
            server_end_watch(watch);
            found = true;
        }
    }
    return found ? NULL : error_new(ERROR_NOT_FOUND, "there is no watch %s; see `slots`", text);
}

static struct error *command_slots(struct server *server, UNUSED char *text)
{
    static const char *const kinds[] = {"break", "hbreak", "watch", "rwatch", "awatch"};
    const size_t length = utstring_len(&server->console);

    for (const struct watch *watch = server->session->watches; watch; watch = watch->next)
        console_print(server, "%-2u %-6s %s%s%s (%s)", watch_number(watch),
                      watch->settings.stop == HOLD_NONE ? "log" : "watch", watch->what,
                      watch->settings.condition ? " if " : "", watch->settings.condition ?: "",
                      watch_label(watch)->state);
    for (const struct inferior *each = server->inferiors; each; each = each->next)
        for (const struct point *point = each->points; point; point = point->hh.next)
            if (point->key.type != POINT_SOFTWARE || point->condition)
                console_print(server, "   %-6s %#" PRIx64 " of the debugger (%s, %s)",
                              kinds[point->key.type], point->key.address, point->watch.how,
                              engine_names[point->watch.engine]);
    if (utstring_len(&server->console) == length)
        console_print(server, "No slot is in use.");
    return NULL;
}

static struct error *command_set(struct server *server, char *text)
{
    const bool is_on = !strcmp(text, "remote-debug 1");

    if (!is_on && strcmp(text, "remote-debug 0") != 0)
        return error_new(ERROR_INVALID, "the only setting is remote-debug, 0 or 1");
    server->link->is_logged = is_on;
    console_print(server, "Protocol debug output %s.", is_on ? "enabled" : "disabled");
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
    {"watch", "WHAT [if COND]", "Stop when WHAT is written and COND holds", command_watch},
    {"log", "WHAT [if COND]", "Report each such write, and never stop", command_log},
    {"frame", "N [TID]", "Let the next of those two name the variables of frame N", command_frame},
    {"delete", "[N]", "End one of those watches, or all", command_delete},
    {"slots", "", "List what holds hardware slots", command_slots},
    {"set", "remote-debug 0|1", "Print each packet on standard error", command_set},
    {"help", "", "Print this list", command_help},
    {"exit", "", "Quit the server", command_exit},
};

static struct error *command_help(struct server *server, UNUSED char *text)
{
    console_print(server, "The following monitor commands are supported:");
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        console_print(server, "  %-6s %-18s %s", commands[i].name, commands[i].arguments,
                      commands[i].purpose);
    console_print(server, "WHAT may follow --read, --any, --changes or --follow.");
    return NULL;
}

static struct error *run_command(struct server *server, char *line)
{
    char *rest = line + strspn(line, " \t");

    for (char *end = rest + strlen(rest); end > rest && isspace((unsigned char)end[-1]);)
        *--end = '\0';
    const size_t length = strcspn(rest, " \t");
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (strlen(commands[i].name) == length && !strncasecmp(rest, commands[i].name, length))
            return commands[i].run(server, rest + length + strspn(rest + length, " \t"));
    return error_new(ERROR_INVALID, "unknown monitor command; see `monitor help`");
}

/* gdb turns an error reply into one of its own, with no room for the cause. */
static struct error *monitor(struct request *request)
{
    AUTO_FREE char *line = parse_string(&request->in);

    TRY(parse_end(&request->in));
    AUTO(error_free) struct error *error = run_command(request->server, line);
    if (error)
        console_print(request->server, "error: %s", error->message);
    console_flush(request->server);
    return reply_ok(request);
}

const struct handler monitor_handlers[] = {{"qRcmd,", monitor}, {0}};
