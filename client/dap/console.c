/* Handles `evaluate` requests, and the debug console's commands: .watch, .stop, .unwatch and
 * .help. */
#include <ctype.h>
#include <utlist.h>

#include "client/dap/breakpoints.h"
#include "client/dap/data.h"
#include "client/dap/frame_refs.h"
#include "client/dap/requests.h"
#include "client/dap/variables.h"
#include "client/lib/watch/watch_spec.h"

#define SPACES " \t\r\n"
#define HELP                                                                                       \
    ".watch WHAT [if CONDITION]    logs each write, without stopping\n"                            \
    ".rwatch, .awatch              logs each read; logs each read and write\n"                     \
    ".stop WHAT [if CONDITION]     stops at each write\n"                                          \
    ".unwatch [NUMBER]             ends one of these watches, or all\n"                            \
    "Before WHAT you can put " WATCH_SPEC_OPTIONS ".\n"                                            \
    "Anything else is a C expression."

/* No expression starts with a dot and a letter. `watch x` with no dot is accepted too, because
 * people try it first and it is not an expression either. */
static bool is_command(const char *text)
{
    text += strspn(text, SPACES);
    if (text[0] == '.')
        return isalpha((unsigned char)text[1]);
    const char *rest = !strncmp(text, "watch ", strlen("watch ")) ? text + strlen("watch ") : "";
    return isalnum((unsigned char)rest[0]) || rest[0] == '_';
}

static struct error *watch(struct adapter *adapter, struct stopped_frame *frame,
                           enum breakpoint_kind kind, enum access access, const char *text,
                           char **result)
{
    struct watch_settings settings = {.access = access};
    AUTO_FREE char *spec_text = xstrdup(text);
    AUTO_FREE char *id = NULL;
    struct object object;
    const char *what;

    TRY(watch_spec_parse(spec_text, &what, &settings));
    if (settings.at)
        id = xasprintf("%s@%s", what, settings.at);
    else
        TRY(data_identify(adapter, frame, what, &object, &id));
    AUTO(json_decref)
    json_t *spec = json_pack("{sossss*sbsbsbsb}", "dataId", json_text(id), "accessType",
                             data_access_names[settings.access], "condition", settings.condition,
                             "changes", settings.changes, "follow", settings.follow, "userOnly",
                             settings.user_only, "inline", settings.engine == ENGINE_INLINE);
    struct breakpoint *breakpoint = breakpoint_new(adapter, kind, NULL, spec);
    breakpoint_arm(adapter, breakpoint);
    breakpoint->is_new = false;
    if (!breakpoint->watch) {
        struct error *error = error_new(ERROR_INVALID, "%s", breakpoint->message);

        breakpoint_free(adapter, breakpoint);
        return error;
    }
    *result = xasprintf("%s %s%s%s%s; .unwatch %d ends it",
                        kind == BREAK_CONSOLE_LOG ? "logging" : "watching", what,
                        breakpoint->message ? " (" : "", breakpoint->message ?: "",
                        breakpoint->message ? ")" : "", breakpoint->id);
    return NULL;
}

static struct error *unwatch(struct adapter *adapter, const char *number, char **result)
{
    struct breakpoint *breakpoint, *next;
    int ended = 0;

    DL_FOREACH_SAFE (adapter->breakpoints, breakpoint, next)
        if (breakpoint->kind >= BREAK_CONSOLE_STOP &&
            (!*number || breakpoint->id == strtol(number, NULL, 10))) {
            breakpoint_free(adapter, breakpoint);
            ended++;
        }
    if (!ended)
        return error_new(ERROR_NOT_FOUND, "the console has set no watch%s%s", *number ? " " : "",
                         number);
    *result = xasprintf("ended %d watch%s", ended, ended == 1 ? "" : "es");
    return NULL;
}

static struct error *run_command(struct request *request, struct stopped_frame *frame,
                                 const char *text)
{
    text += strspn(text, "." SPACES);
    AUTO_FREE char *verb = xstrndup(text, strcspn(text, SPACES));
    const char *rest = text + strlen(verb) + strspn(text + strlen(verb), SPACES);
    const enum access access = !strcmp(verb, "rwatch")   ? ACCESS_READ
                               : !strcmp(verb, "awatch") ? ACCESS_ANY
                                                         : ACCESS_WRITE;
    AUTO_FREE char *result = NULL;

    if (access != ACCESS_WRITE || !strcmp(verb, "watch"))
        TRY(watch(request->adapter, frame, BREAK_CONSOLE_LOG, access, rest, &result));
    else if (!strcmp(verb, "stop"))
        TRY(watch(request->adapter, frame, BREAK_CONSOLE_STOP, access, rest, &result));
    else if (!strcmp(verb, "unwatch"))
        TRY(unwatch(request->adapter, rest, &result));
    else if (strcmp(verb, "help") != 0)
        return error_new(ERROR_INVALID, "there is no command .%s; .help lists them", verb);
    request->body = json_pack("{sssi}", "result", result ?: HELP, "variablesReference", 0);
    return NULL;
}

struct error *on_evaluate(struct request *request)
{
    const char *text, *context = "";
    struct handle at;

    TRY(json_take(request->arguments, "{sss?s}", "expression", &text, "context", &context));
    TRY(handle_take(request, "frameId", &at));
    return !strcmp(context, "repl") && is_command(text)
               ? run_command(request, at.frame, text)
               : variables_evaluate(request, at.frame, text);
}
