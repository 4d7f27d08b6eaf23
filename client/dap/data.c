/* Handles dataBreakpointInfo, which makes a dataId, and turns a dataId into a watch. */
#include "client/dap/data.h"

#include <fnmatch.h>
#include <inttypes.h>

#include "base/text.h"
#include "client/dap/frame_refs.h"
#include "client/dap/requests.h"
#include "client/dap/variables.h"
#include "client/lib/control/saved_watch.h"
#include "debuginfo/types/value.h"

const char *const data_access_names[] = {
    [ACCESS_WRITE] = "write", [ACCESS_READ] = "read", [ACCESS_ANY] = "readWrite", NULL};

/* The run and the frame in which a dataId was made. */
struct origin {
    char *id;
    unsigned run;
    pid_t tid;
    uint64_t cfa;
    const char *function;
};

static struct origin *find_origin(const struct adapter *adapter, const char *id)
{
    if (adapter->origins)
        ARRAY_FOREACH (struct origin, origin, adapter->origins)
            if (!strcmp(origin->id, id))
                return origin;
    return NULL;
}

static struct origin *note_origin(struct adapter *adapter, const char *id,
                                  const struct stopped_frame *frame)
{
    if (!adapter->origins)
        adapter->origins = ARRAY_NEW(struct origin);
    struct origin *origin =
        find_origin(adapter, id)
            ?: array_push(adapter->origins, &(struct origin){.id = xstrdup(id)});
    *origin = (struct origin){origin->id, .run = adapter->run};
    if (frame)
        *origin = (struct origin){origin->id, adapter->run, frame->place.tid, frame->cfa,
                                  frame->source.function};
    return origin;
}

void data_forget(struct adapter *adapter)
{
    if (adapter->origins)
        ARRAY_FOREACH (struct origin, origin, adapter->origins)
            free(origin->id);
    array_free(TAKE(adapter->origins));
}

struct error *data_identify(struct adapter *adapter, struct stopped_frame *frame, const char *what,
                            struct object *object, char **id)
{
    const struct scope scope = frame_refs_scope(adapter, frame);
    AUTO(saved_watch_done) struct saved_watch saved = saved_watch_make(frame, what, NULL);

    *object = (struct object){0};
    AUTO(error_free) struct error *error = expr_find_object(&scope, what, object);
    if (error && (error->code != ERROR_UNAVAILABLE || !object->pointer_count || saved.at))
        return TAKE(error);

    *id = xasprintf("%s%s%s", saved.what, saved.at ? "@" : "", saved.at ?: "");
    struct origin *origin = note_origin(adapter, *id, frame);
    /* A global pointer is still null. Treated as a watch of an earlier run, it will follow it. */
    if (error) {
        *object = (struct object){0};
        origin->run = 0;
    }
    return NULL;
}

/* Names a variable by its expression if it has one, since that is still valid after a restart.
 * Otherwise names it by its address. */
static struct error *name_child(const struct handle *parent, const struct scope *scope,
                                const char *name, char **what)
{
    const struct variable *variable;
    struct object object;

    TRY(variables_find(parent, name, &variable));
    TRY(variable_object(variable, &object));
    *what = variable->expression && expression_names_object(scope, variable->expression, &object)
                ? xstrdup(variable->expression)
                : xasprintf("0x%" PRIx64 "/%" PRIu64, object.address, object.size);
    return NULL;
}

static struct error *identify(struct request *request, struct object *object, char **shown,
                              char **id)
{
    struct adapter *adapter = request->adapter;
    AUTO_FREE char *child = NULL;
    struct handle parent, at;
    json_int_t bytes = 0;
    const char *name;

    TRY(json_take(request->arguments, "{sss?I}", "name", &name, "bytes", &bytes));
    TRY(handle_take(request, "variablesReference", &parent));
    TRY(handle_take(request, "frameId", &at));
    struct stopped_frame *frame = parent.kind == HANDLE_FRAME ? at.frame : parent.frame;
    const struct scope scope = frame_refs_scope(adapter, frame);
    if (parent.kind != HANDLE_FRAME)
        TRY(name_child(&parent, &scope, name, &child));
    *shown = bytes ? xasprintf("%.*s/%lld", (int)strcspn(child ?: name, child ? "/" : ""),
                               child ?: name, bytes)
                   : xstrdup(child ?: name);
    return data_identify(adapter, frame, *shown, object, id);
}

struct error *on_data_breakpoint_info(struct request *request)
{
    AUTO_FREE char *shown = NULL;
    AUTO_FREE char *id = NULL;
    struct object object = {0};
    AUTO(error_free) struct error *error = identify(request, &object, &shown, &id);
    AUTO_TEXT(text);

    if (error) {
        request->body = json_pack("{snso}", "dataId", "description", json_text(error->message));
        return NULL;
    }
    utstring_printf(&text, "%s (", shown);
    if (object.type)
        type_name(object.type, &text);
    if (object.size)
        utstring_printf(&text, "%s%" PRIu64 " byte%s)", object.type ? ", " : "", object.size,
                        object.size == 1 ? "" : "s");
    else
        utstring_printf(&text, "armed once its pointer is set)");
    request->body = json_pack("{sosos[sss]sb}", "dataId", json_text(id), "description",
                              json_text(utstring_body(&text)), "accessTypes", "write", "read",
                              "readWrite", "canPersist", id && (id[0] < '0' || id[0] > '9'));
    return NULL;
}

/* Returns the frame in which a dataId was made, or NULL if it is no longer on the stack. */
static const struct thread_frame *find_frame(struct adapter *adapter, const struct origin *origin)
{
    struct backtrace *backtrace = origin->tid ? frame_refs_backtrace(adapter, origin->tid) : NULL;
    const struct stopped_frame *frame;

    for (size_t i = 0; backtrace && (frame = backtrace_frame(backtrace, i)); i++)
        if (frame->cfa == origin->cfa &&
            !strcmp(frame->source.function ?: "", origin->function ?: ""))
            return &frame->place;
    return NULL;
}

/* Cuts the "@FILE:LINE" off a dataId, and returns that location, or NULL. Both the expression and
 * the file's path can have an @ of their own. */
static char *cut_location(char *id)
{
    char *at = fnmatch("*@*:+([0-9])", id, FNM_EXTMATCH) ? NULL : strstr(id, "@/") ?: strrchr(id, '@');

    if (at)
        *at++ = '\0';
    return at;
}

struct error *data_add_watch(struct adapter *adapter, json_t *spec, struct watch_settings settings,
                             void *data, struct watch **watch)
{
    const char *id, *access = "write";

    TRY(json_take(spec, "{sss?s}", "dataId", &id, "accessType", &access));
    TRY(parse_choice(data_access_names, "accessType", access, &settings.access));

    const struct origin *origin = find_origin(adapter, id);
    const bool is_same_run = origin && origin->run == adapter->run;
    AUTO_FREE char *text = xstrdup(id);
    struct saved_watch saved = {text, cut_location(text)};
    settings.frame = is_same_run ? find_frame(adapter, origin) : NULL;
    settings.follow = json_is_true(json_object_get(spec, "follow"));
    settings.user_only = json_is_true(json_object_get(spec, "userOnly"));
    if (json_is_true(json_object_get(spec, "inline")))
        settings.engine = ENGINE_INLINE;
    settings.changes = json_is_true(json_object_get(spec, "changes"));
    return saved_watch_add(&saved, adapter->process, settings, is_same_run, data, watch);
}
