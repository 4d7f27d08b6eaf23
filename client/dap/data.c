/* dataBreakpointInfo, and from a dataId to a watch. */
#include "client/dap/data.h"

#include <inttypes.h>

#include "base/text.h"
#include "client/dap/frame_refs.h"
#include "client/dap/requests.h"
#include "client/dap/variables.h"
#include "debuginfo/types/value.h"

const char *const data_access_names[] = {
    [ACCESS_WRITE] = "write", [ACCESS_READ] = "read", [ACCESS_ANY] = "readWrite", NULL};

/* Where an id was given out in this run. */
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
                                  const struct held_frame *frame)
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

static bool means(const struct scope *scope, const char *what, const struct object *wanted)
{
    struct object object;
    AUTO(error_free) struct error *error = expr_find_object(scope, what, &object);

    return !error && object.size == wanted->size &&
           (object.address == wanted->address || (object.is_thread_local && scope->registers));
}

/* A spelling that needs no frame, or NULL. */
static char *global_spelling(const struct scope *framed, const struct held_frame *frame,
                             const char *what, const struct object *object)
{
    const struct scope scope = {framed->space, .memory = framed->memory};
    AUTO_FREE char *in_file = xasprintf("%s:%s", basename(frame->source.file ?: ""), what);
    AUTO_FREE char *in_function = xasprintf("%s::%s", frame->source.function ?: "", what);
    const char *const spellings[] = {what, in_file, in_function};

    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        if (means(&scope, spellings[i], object))
            return xstrdup(spellings[i]);
    return NULL;
}

/* Whether `object`, which was not found, is behind global pointers. */
static bool awaits_pointer(const struct adapter *adapter, const char *what,
                           const struct object *object)
{
    const struct scope scope = frames_scope(adapter, NULL);
    struct object global = {0};
    AUTO(error_free) struct error *error = expr_find_object(&scope, what, &global);

    return error && error->code == ERROR_UNAVAILABLE && global.pointer_count &&
           global.pointers[0].address == object->pointers[0].address;
}

struct error *data_identify(struct adapter *adapter, struct held_frame *frame, const char *what,
                            struct object *object, char **id)
{
    const struct scope scope = frames_scope(adapter, frame);

    *object = (struct object){0};
    struct error *error = expr_find_object(&scope, what, object);
    if (error && !awaits_pointer(adapter, what, object))
        return error;
    if (error) {
        error_free(error);
        *object = (struct object){0};
        *id = xstrdup(what);
        /* As of an earlier run, so that it follows its pointers. */
        note_origin(adapter, what, NULL)->run = 0;
        return NULL;
    }
    *id = frame ? global_spelling(&scope, frame, what, object) : xstrdup(what);
    if (!*id && frame && frame->source.file && frame->source.line)
        *id = xasprintf("%s@%s:%u", what, frame->source.file, frame->source.line);
    if (!*id)
        *id = xasprintf("0x%" PRIx64 "/%" PRIu64, object->address, object->size);
    note_origin(adapter, *id, frame);
    return NULL;
}

/* By its expression where it has one, since that means the same after a restart. */
static struct error *name_child(const struct handle *parent, const struct scope *scope,
                                const char *name, char **what)
{
    const struct variable *variable;
    struct object object;

    TRY(variables_find(parent, name, &variable));
    TRY(variable_object(variable, &object));
    *what = variable->expression && means(scope, variable->expression, &object)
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
    struct held_frame *frame = parent.kind == HANDLE_FRAME ? at.frame : parent.frame;
    const struct scope scope = frames_scope(adapter, frame);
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
        utstring_printf(&text, "once its pointer leads somewhere)");
    request->body = json_pack("{sosos[sss]sb}", "dataId", json_text(id), "description",
                              json_text(utstring_body(&text)), "accessTypes", "write", "read",
                              "readWrite", "canPersist", id && (id[0] < '0' || id[0] > '9'));
    return NULL;
}

/* The frame that an id was given out in, if that is still on its thread's stack. */
static const struct thread_frame *find_frame(struct adapter *adapter, const struct origin *origin)
{
    struct backtrace *backtrace =
        origin && origin->tid ? frames_backtrace(adapter, origin->tid) : NULL;
    const struct held_frame *frame;

    for (size_t i = 0; backtrace && (frame = backtrace_frame(backtrace, i)); i++)
        if (frame->cfa == origin->cfa &&
            !strcmp(frame->source.function ?: "", origin->function ?: ""))
            return &frame->place;
    return NULL;
}

struct error *data_add_watch(struct adapter *adapter, struct breakpoint *breakpoint,
                             struct watch_settings settings)
{
    const char *id, *access = "write";

    TRY(json_take(breakpoint->spec, "{sss?s}", "dataId", &id, "accessType", &access));
    TRY(parse_choice(data_access_names, "accessType", access, &settings.access));
    const struct origin *origin = find_origin(adapter, id);
    if (origin && origin->run != adapter->run)
        origin = NULL;
    AUTO_FREE char *what = xstrndup(id, strcspn(id, "@"));
    const char *place = strchr(id, '@');
    settings.frame = find_frame(adapter, origin);
    settings.at = place && !settings.frame ? place + 1 : NULL;
    /* In a later run, its pointers are not yet what they were when it was set. */
    settings.follow =
        (!origin && !place) || json_is_true(json_object_get(breakpoint->spec, "follow"));
    settings.changes = json_is_true(json_object_get(breakpoint->spec, "changes"));
    settings.stop = breakpoint->kind == BREAK_LOGGED ? HOLD_NONE : HOLD_PROCESS;
    return watch_add(adapter->process, what, &settings, breakpoint, &breakpoint->watch);
}
