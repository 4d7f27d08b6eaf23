/* Handles the set*Breakpoints requests, arms the breakpoints, and reports their changes of
 * state. */
#include "client/dap/breakpoints.h"

#include <utlist.h>

#include "client/dap/data.h"
#include "client/dap/hit_count.h"
#include "client/dap/requests.h"
#include "client/dap/sources.h"
#include "debuginfo/address_space/statements.h"

const char *breakpoint_text(const struct breakpoint *breakpoint, const char *key)
{
    const char *text = json_string_value(json_object_get(breakpoint->spec, key));

    return text && text[strspn(text, " \t\r\n")] ? text : NULL;
}

struct breakpoint *breakpoint_new(struct adapter *adapter, enum breakpoint_kind kind,
                                  const char *path, json_t *spec)
{
    struct breakpoint *breakpoint = NEW(struct breakpoint);

    *breakpoint = (struct breakpoint){++adapter->last_breakpoint,
                                      kind,
                                      path ? xstrdup(path) : NULL,
                                      json_incref(spec),
                                      .is_new = true,
                                      .state = WATCH_PENDING,
                                      .addresses = ARRAY_NEW(uint64_t),
                                      .arrivals = ARRAY_NEW(struct arrival)};
    DL_APPEND(adapter->breakpoints, breakpoint);
    return breakpoint;
}

static void disarm(struct breakpoint *breakpoint)
{
    watch_free(TAKE(breakpoint->watch));
    ARRAY_FOREACH (struct arrival, arrival, breakpoint->arrivals)
        free(arrival->description);
    utarray_clear(breakpoint->arrivals);
    utarray_clear(breakpoint->addresses);
    breakpoint->hits = breakpoint->skipping_tid = 0;
    breakpoint->has_local_condition = false;
}

void breakpoint_free(struct adapter *adapter, struct breakpoint *breakpoint)
{
    disarm(breakpoint);
    DL_DELETE(adapter->breakpoints, breakpoint);
    array_free(breakpoint->addresses);
    array_free(breakpoint->arrivals);
    json_decref(breakpoint->spec);
    free(breakpoint->message);
    free(breakpoint->path);
    free(breakpoint);
}

static json_t *describe(const struct adapter *adapter, const struct breakpoint *breakpoint)
{
    const bool is_verified = breakpoint->state == WATCH_ARMED || breakpoint->state == WATCH_MOVED;
    const uint64_t *address = utarray_front(breakpoint->addresses);
    const char *reason = breakpoint->state >= WATCH_ENDED ? "failed" : "pending";
    const char *message = breakpoint->message;
    json_t *described =
        json_pack("{sisbso*ss*}", "id", breakpoint->id, "verified", is_verified, "message",
                  message ? json_text(message) : NULL, "reason", is_verified ? NULL : reason);
    const struct source_frame *frames;

    if (!address)
        return described;
    json_object_set_new(described, "instructionReference", json_word(*address));
    lines_at(adapter->process->space, *address, &frames);
    sources_add_place(adapter, described, "source", frames->file, breakpoint->line ?: frames->line);
    if (breakpoint->path)
        json_object_set_new(described, "source", sources_describe(adapter, breakpoint->path));
    return described;
}

static void set_state(struct adapter *adapter, struct breakpoint *breakpoint,
                      enum watch_state state, const char *message)
{
    free(breakpoint->message);
    breakpoint->message = message ? xstrdup(message) : NULL;
    breakpoint->state = state;
    if (breakpoint->is_new)
        return;
    if (breakpoint->kind >= BREAK_DATA && state >= WATCH_ENDED)
        adapter_say(adapter, "%s is no longer watched: %s",
                    breakpoint_text(breakpoint, "dataId") ?: "", message ?: "it has ended");
    if (breakpoint->kind < BREAK_CONSOLE_STOP)
        adapter_event(
            adapter, "breakpoint",
            json_pack("{ssso}", "reason", "changed", "breakpoint", describe(adapter, breakpoint)));
}

static unsigned wanted_line(const struct adapter *adapter, const struct breakpoint *breakpoint)
{
    return json_integer_value(json_object_get(breakpoint->spec, "line")) +
           adapter->lines_start_at_0;
}

void breakpoints_take_change(void *context, const struct watch_change *change)
{
    struct adapter *adapter = context;
    struct breakpoint *breakpoint = change->watch->data;
    const char *message = change->reason;

    /* Ignore a watch that ends at exec, because every breakpoint is then armed again. */
    if (!breakpoint || change->is_with_process ||
        (change->state == WATCH_ENDED && !strcmp(message ?: "", ENDED_BY_EXEC)))
        return;
    utarray_clear(breakpoint->addresses);
    for (size_t i = 0; breakpoint->kind < BREAK_DATA && i < change->address_count; i++)
        array_push(breakpoint->addresses, &change->addresses[i]);
    if (breakpoint->path && change->address_count) {
        struct statement statement = {0};

        statement_at(change->process->space, *change->addresses, &statement);
        breakpoint->line = statement_line_from(change->process->space, *change->addresses,
                                               breakpoint->path, wanted_line(adapter, breakpoint))
                               ?: statement.line;
    }
    if (!message && change->state <= WATCH_PENDING)
        message = change->state == WATCH_WAITING
                      ? "it will be armed when the program reaches the line where it was set"
                      : "it will be armed when the program's libraries are loaded";
    set_state(adapter, breakpoint, change->state, message);
}

static struct error *name_location(const struct adapter *adapter,
                                   const struct breakpoint *breakpoint, char **location)
{
    const char *name;
    json_int_t number = 0;
    uint64_t address;

    if (breakpoint->kind == BREAK_FUNCTION) {
        TRY(json_take(breakpoint->spec, "{ss}", "name", &name));
        *location = xstrdup(name);
    } else if (breakpoint->kind == BREAK_INSTRUCTION) {
        TRY(json_take(breakpoint->spec, "{sss?I}", "instructionReference", &name, "offset",
                      &number));
        TRY(json_parse_word(name, &address));
        *location = xasprintf("%#jx", (uintmax_t)(address + number));
    } else {
        AUTO_FREE char *path = sources_to_program(adapter, breakpoint->path);

        TRY(json_take(breakpoint->spec, "{sI}", "line", &number));
        *location = xasprintf("%s:%lld", path, number + adapter->lines_start_at_0);
    }
    return NULL;
}

static struct error *add_watch(struct adapter *adapter, struct breakpoint *breakpoint)
{
    struct watch_settings settings = {
        ACCESS_EXECUTE,
        .stop = breakpoint->kind == BREAK_CONSOLE_LOG ? STOP_SCOPE_NONE : STOP_SCOPE_PROCESS,
        .always_pending = true, .condition = breakpoint_text(breakpoint, "condition")};
    AUTO_FREE char *location = NULL;

    TRY(hit_condition_test(breakpoint_text(breakpoint, "hitCondition"), 0, &(bool){false}));
    if (breakpoint->kind >= BREAK_DATA)
        return data_add_watch(adapter, breakpoint->spec, settings, breakpoint, &breakpoint->watch);
    TRY(name_location(adapter, breakpoint, &location));
    struct error *error =
        watch_add(adapter->process, location, &settings, breakpoint, &breakpoint->watch);
    if (!error || error->code != ERROR_UNSUPPORTED || !settings.condition)
        return error;
    error_free(error);
    settings.condition = NULL;
    breakpoint->has_local_condition = true;
    return watch_add(adapter->process, location, &settings, breakpoint, &breakpoint->watch);
}

void breakpoint_arm(struct adapter *adapter, struct breakpoint *breakpoint)
{
    if (!adapter->process || json_is_true(json_object_get(adapter->configuration, "noDebug"))) {
        set_state(adapter, breakpoint, WATCH_PENDING, "no program is being debugged");
        return;
    }
    AUTO(error_free) struct error *error = add_watch(adapter, breakpoint);
    if (error)
        set_state(adapter, breakpoint, WATCH_FAILED, error->message);
}

void breakpoints_arm(struct adapter *adapter)
{
    for (struct breakpoint *breakpoint = adapter->breakpoints; breakpoint;
         breakpoint = breakpoint->next)
        breakpoint_arm(adapter, breakpoint);
}

void breakpoints_disarm(struct adapter *adapter)
{
    for (struct breakpoint *breakpoint = adapter->breakpoints; breakpoint;
         breakpoint = breakpoint->next)
        disarm(breakpoint);
}

void breakpoints_remove_all(struct adapter *adapter)
{
    while (adapter->breakpoints)
        breakpoint_free(adapter, adapter->breakpoints);
    data_forget(adapter);
}

static bool is_in_set(const struct breakpoint *breakpoint, enum breakpoint_kind kind,
                      const char *path)
{
    return breakpoint->kind == kind && (!path || !strcmp(breakpoint->path, path));
}

/* Replaces the breakpoints of one kind, or of one file. An unchanged breakpoint keeps its id, its
 * hit count and its address. The others are removed first, to free their slots. */
static struct error *replace_set(struct request *request, enum breakpoint_kind kind,
                                 const char *path)
{
    struct adapter *adapter = request->adapter;
    json_t *specs = json_object_get(request->arguments, "breakpoints"), *spec;
    const size_t count = json_array_size(specs);
    struct breakpoint *breakpoint, *next;
    size_t index;

    if ((specs && !json_is_array(specs) && !(json_is_object(specs) && !json_object_size(specs))) ||
        count > LIST_MAX)
        return error_new(ERROR_INVALID, "breakpoints must be a list of at most %d entries",
                         LIST_MAX);
    AUTO_FREE struct breakpoint **chosen = xcalloc(count + 1, sizeof(struct breakpoint *));
    DL_FOREACH_SAFE (adapter->breakpoints, breakpoint, next) {
        if (!is_in_set(breakpoint, kind, path))
            continue;
        for (index = 0;
             index < count &&
             (chosen[index] || !json_equal(breakpoint->spec, json_array_get(specs, index)));)
            index++;
        if (index < count)
            chosen[index] = breakpoint;
        else
            breakpoint_free(adapter, breakpoint);
    }
    json_t *list = json_array();
    json_array_foreach (specs, index, spec) {
        breakpoint = chosen[index] ?: breakpoint_new(adapter, kind, path, spec);
        breakpoint->is_new = true;
        if (!breakpoint->watch)
            breakpoint_arm(adapter, breakpoint);
        breakpoint->is_new = false;
        json_array_append_new(list, describe(adapter, breakpoint));
    }
    request->body = json_pack("{so}", "breakpoints", list);
    return NULL;
}

struct error *on_set_breakpoints(struct request *request)
{
    json_t *lines = json_object_get(request->arguments, "lines"), *line;
    AUTO_FREE char *path = NULL;
    size_t index;

    TRY(sources_take_path(request, &path));
    /* Convert the deprecated `lines` argument. */
    if (!json_object_get(request->arguments, "breakpoints")) {
        json_t *specs = json_array();

        json_array_foreach (lines, index, line)
            json_array_append_new(specs, json_pack("{sO}", "line", line));
        json_object_set_new(request->arguments, "breakpoints", specs);
    }
    return replace_set(request, BREAK_SOURCE, path);
}

struct error *on_set_function_breakpoints(struct request *request)
{
    return replace_set(request, BREAK_FUNCTION, NULL);
}

struct error *on_set_instruction_breakpoints(struct request *request)
{
    return replace_set(request, BREAK_INSTRUCTION, NULL);
}

struct error *on_set_data_breakpoints(struct request *request)
{
    return replace_set(request, BREAK_DATA, NULL);
}
