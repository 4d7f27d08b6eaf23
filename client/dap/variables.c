/* Handles the variables, setVariable and setExpression requests, and evaluates expressions. */
#include "client/dap/variables.h"

#include "base/text.h"
#include "client/dap/frame_refs.h"
#include "client/dap/requests.h"
#include "debuginfo/types/value.h"

static bool wants_hex(const struct request *request)
{
    return json_is_true(json_object_get(json_object_get(request->arguments, "format"), "hex"));
}

/* Builds the members that a DAP Variable shares with the responses to evaluate and setVariable. The
 * value goes under `key`. If it cannot be read, the error goes to `*failure`, or if `failure` is
 * NULL, is shown in place of the value. */
static json_t *describe(const struct request *request, struct stopped_frame *frame,
                        const struct variable *variable, const char *key, struct error **failure)
{
    AUTO_TEXT(value);
    AUTO_TEXT(type);
    AUTO(error_free) struct error *error = variable_format(variable, wants_hex(request), &value);
    bool is_array = false;
    uint64_t address;

    if (error && strstr(error->message, "is optimised out")) {
        utstring_printf(&value, VALUE_OPTIMISED_OUT);
    } else if (error && failure) {
        *failure = TAKE(error);
        return NULL;
    } else if (error) {
        utstring_printf(&value, "<%s>", error->message);
    }
    type_name(variable->type, &type);
    const uint64_t count = variable_child_count(variable, &is_array);
    const bool has_raw = variable_raw(variable);
    const int reference =
        count || has_raw ? handle_new(request->adapter,
                                      (struct handle){HANDLE_VARIABLE, frame, .variable = variable})
                         : 0;
    json_t *described = json_pack("{sososi}", key, json_text(utstring_body(&value)), "type",
                                  json_text(utstring_body(&type)), "variablesReference", reference);
    const uint64_t named = (is_array ? 0 : count) + has_raw;
    if (count && is_array)
        json_object_set_new(described, "indexedVariables",
                            json_integer((json_int_t)MIN(count, INT32_MAX)));
    if (named)
        json_object_set_new(described, "namedVariables", json_integer((json_int_t)named));
    if (variable_memory(variable, &address))
        json_object_set_new(described, "memoryReference", json_word(address));
    return described;
}

/* Lists up to `count` children, from `start`. An array's are listed only if `elements` is set, and
 * all others only if `members` is. */
static void list_children(const struct handle *parent, uint64_t start, uint64_t count,
                          bool elements, bool members, UT_array *children)
{
    bool is_array;

    if (parent->kind == HANDLE_GROUP && members) {
        inspection_list(frame_inspection(parent->frame), parent->group, children);
        if (start)
            utarray_erase(children, 0, MIN(start, utarray_len(children)));
        utarray_resize(children, MIN(count, utarray_len(children)));
    }
    if (parent->kind != HANDLE_VARIABLE)
        return;
    const uint64_t total = variable_child_count(parent->variable, &is_array);
    for (uint64_t i = start; (is_array ? elements : members) && i < total && i - start < count; i++)
        array_push(children, &(const struct variable *){variable_child(parent->variable, i)});

    /* The raw members come after all other children that were asked for. */
    const struct variable *raw = members ? variable_raw(parent->variable) : NULL;
    const uint64_t position = is_array && !elements ? 0 : total;
    if (raw && position >= start && position - start < count)
        array_push(children, &raw);
}

struct error *on_variables(struct request *request)
{
    AUTO(array_free) UT_array *children = ARRAY_NEW(const struct variable *);
    json_int_t start = 0, count = 0;
    const char *filter = "";
    struct handle parent;

    TRY(json_take(request->arguments, "{s?Is?Is?s}", "start", &start, "count", &count, "filter",
                  &filter));
    TRY(handle_take(request, "variablesReference", &parent));
    if (parent.kind == HANDLE_FRAME || start < 0 || count < 0)
        return error_new(
            ERROR_INVALID,
            "variables needs a variablesReference, and a start and count that are not negative");
    list_children(&parent, start, MIN(count ?: LIST_MAX + 1, LIST_MAX + 1),
                  strcmp(filter, "named") != 0, strcmp(filter, "indexed") != 0, children);
    const bool is_cut = utarray_len(children) > LIST_MAX;
    if (is_cut)
        utarray_resize(children, LIST_MAX - 1);
    json_t *list = json_array();
    ARRAY_FOREACH (const struct variable *, child, children) {
        json_t *described = describe(request, parent.frame, *child, "value", NULL);

        json_object_set_new(described, "name", json_text((*child)->name));
        if ((*child)->expression)
            json_object_set_new(described, "evaluateName", json_text((*child)->expression));
        json_array_append_new(list, described);
    }
    /* Say that the list was cut, or the editor would show it as complete. */
    if (is_cut)
        json_array_append_new(list, json_pack("{sssssi}", "name", "...", "value",
                                              "<there are more than one list can show>",
                                              "variablesReference", 0));
    request->body = json_pack("{so}", "variables", list);
    return NULL;
}

struct error *variables_find(const struct handle *parent, const char *name,
                             const struct variable **found)
{
    AUTO(array_free) UT_array *children = ARRAY_NEW(const struct variable *);

    /* What is in brackets is most often a position, but in a map it is a key. */
    for (int by_position = name[0] == '['; by_position >= 0; by_position--) {
        utarray_clear(children);
        list_children(parent, by_position ? strtoull(name + 1, NULL, 10) : 0,
                      by_position ? 1 : LIST_MAX, true, true, children);
        ARRAY_FOREACH (const struct variable *, child, children)
            if (!strcmp((*child)->name, name)) {
                *found = *child;
                return NULL;
            }
    }
    return error_new(ERROR_NOT_FOUND, "there is no variable %s here", name);
}

static struct error *assign(struct request *request, struct stopped_frame *frame,
                            const struct variable *variable, const char *value)
{
    struct error *error = NULL;

    TRY(adapter_need_stop(request->adapter));
    struct backtrace *any =
        frame ? NULL
              : frame_refs_backtrace(request->adapter, request->adapter->process->last_stop.tid);
    if (!frame && !any)
        return error_new(ERROR_GONE, "the program is ending");
    TRY(frame_assign(frame ?: backtrace_frame(any, 0), variable, value));
    request->body = describe(request, frame, variable, "value", &error);
    return error;
}

struct error *on_set_variable(struct request *request)
{
    const struct variable *variable;
    const char *name, *value;
    struct handle parent;

    TRY(json_take(request->arguments, "{ssss}", "name", &name, "value", &value));
    TRY(handle_take(request, "variablesReference", &parent));
    TRY(variables_find(&parent, name, &variable));
    return assign(request, parent.frame, variable, value);
}

struct error *on_set_expression(struct request *request)
{
    const struct variable *variable;
    const char *text, *value;
    struct handle at;

    TRY(json_take(request->arguments, "{ssss}", "expression", &text, "value", &value));
    TRY(handle_take(request, "frameId", &at));
    TRY(inspection_evaluate(frame_refs_inspection(request->adapter, at.frame), text, &variable));
    return assign(request, at.frame, variable, value);
}

struct error *variables_evaluate(struct request *request, struct stopped_frame *frame,
                                 const char *text)
{
    const struct variable *variable;
    struct error *error = NULL;

    TRY(inspection_evaluate(frame_refs_inspection(request->adapter, frame), text, &variable));
    request->body = describe(request, frame, variable, "result", &error);
    return error;
}
