/* .watch, .unwatch and .help. No expression starts with a dot and a letter. */
#include "client/dap/console.h"

#include <ctype.h>
#include <utlist.h>

#include "client/dap/data.h"

#define SPACES " \t\r\n"
#define HELP                                                                                       \
    ".watch WHAT [if CONDITION]    logs each write, without stopping\n"                            \
    ".rwatch, .awatch              the same for reads, and for both\n"                             \
    ".unwatch [NUMBER]             ends one of these, or all\n"                                    \
    "Anything else is a C expression."

/* `watch x` is no expression either, and is what people try first. */
bool console_is_command(const char *text)
{
    text += strspn(text, SPACES);
    if (text[0] == '.')
        return isalpha((unsigned char)text[1]);
    const char *rest = !strncmp(text, "watch ", strlen("watch ")) ? text + strlen("watch ") : "";
    return isalnum((unsigned char)rest[0]) || rest[0] == '_';
}

static struct error *watch(struct adapter *adapter, struct held_frame *frame, const char *access,
                           const char *text, char **result)
{
    const char *condition = strstr(text, " if ");
    AUTO_FREE char *what = xstrndup(text, condition ? (size_t)(condition - text) : strlen(text));
    AUTO_FREE char *id = NULL;
    struct object object;

    TRY(data_identify(adapter, frame, what, &object, &id));
    AUTO(json_decref)
    json_t *spec = json_pack("{sossss*}", "dataId", json_text(id), "accessType", access,
                             "condition", condition ? condition + strlen(" if ") : NULL);
    struct breakpoint *breakpoint = breakpoint_new(adapter, BREAK_LOGGED, NULL, spec);
    breakpoint_arm(adapter, breakpoint);
    breakpoint->is_new = false;
    if (!breakpoint->watch) {
        struct error *error = error_new(ERROR_INVALID, "%s", breakpoint->message);

        breakpoint_free(adapter, breakpoint);
        return error;
    }
    *result = xasprintf("logging %s; .unwatch %d ends it", what, breakpoint->id);
    return NULL;
}

static struct error *unwatch(struct adapter *adapter, const char *number, char **result)
{
    struct breakpoint *breakpoint, *next;
    int ended = 0;

    DL_FOREACH_SAFE (adapter->breakpoints, breakpoint, next)
        if (breakpoint->kind == BREAK_LOGGED &&
            (!*number || breakpoint->id == strtol(number, NULL, 10))) {
            breakpoint_free(adapter, breakpoint);
            ended++;
        }
    if (!ended)
        return error_new(ERROR_NOT_FOUND, "nothing is being logged%s%s", *number ? " as " : "",
                         number);
    *result = xasprintf("ended %d", ended);
    return NULL;
}

struct error *console_run(struct request *request, struct held_frame *frame, const char *text)
{
    text += strspn(text, "." SPACES);
    AUTO_FREE char *verb = xstrndup(text, strcspn(text, SPACES));
    const char *rest = text + strlen(verb) + strspn(text + strlen(verb), SPACES);
    const char *access = !strcmp(verb, "watch")    ? "write"
                         : !strcmp(verb, "rwatch") ? "read"
                         : !strcmp(verb, "awatch") ? "readWrite"
                                                   : NULL;
    AUTO_FREE char *result = NULL;

    if (access)
        TRY(watch(request->adapter, frame, access, rest, &result));
    else if (!strcmp(verb, "unwatch"))
        TRY(unwatch(request->adapter, rest, &result));
    else if (strcmp(verb, "help") != 0)
        return error_new(ERROR_INVALID, "there is no command .%s; .help lists them", verb);
    request->body = json_pack("{sssi}", "result", result ?: HELP, "variablesReference", 0);
    return NULL;
}
