/* Sends DAP responses, events and requests to the editor. */
#include "client/dap/adapter.h"

#include "client/dap/wire.h"

static void send_message(struct adapter *adapter, json_t *message)
{
    json_object_set_new(message, "seq", json_integer(++adapter->sequence));
    wire_write(adapter->out, message);
    json_decref(message);
}

void adapter_event(struct adapter *adapter, const char *name, json_t *body)
{
    json_t *event = json_pack("{ssssso*}", "type", "event", "event", name, "body", body);

    if (adapter->deferred)
        json_array_append_new(adapter->deferred, event);
    else
        send_message(adapter, event);
}

void adapter_respond(struct adapter *adapter, json_t *request, json_t *body, struct error *error)
{
    /* If the request had no valid `seq`, answer with a number that no real request has. */
    const json_int_t sequence = json_integer_value(json_object_get(request, "seq"));
    json_t *response =
        json_pack("{sssIsssb}", "type", "response", "request_seq",
                  sequence > 0 && sequence < INT32_MAX ? sequence : INT32_MAX, "command",
                  json_string_value(json_object_get(request, "command")) ?: "", "success", !error);

    if (error) {
        json_decref(body);
        json_t *text = json_text(error->message);
        /* Braces in `format` are placeholders, so the text goes in as a variable. The variable's
         * name has no leading underscore, which would allow editors to send it as telemetry. */
        body = json_pack("{s{sisss{sO}}}", "error", "id", error->code + 1, "format", "{cause}",
                         "variables", "cause", text);
        json_object_set_new(response, "message", text);
        error_free(error);
    }
    if (body)
        json_object_set_new(response, "body", body);
    send_message(adapter, response);
}

void adapter_ask(struct adapter *adapter, const char *command, json_t *arguments)
{
    send_message(adapter, json_pack("{ssssso}", "type", "request", "command", command, "arguments",
                                    arguments));
}

void adapter_say_with(struct adapter *adapter, json_t *details, const char *text)
{
    AUTO(json_decref) json_t *valid = json_text(text);
    json_t *body =
        json_pack("{ssss+}", "category", "console", "output", json_string_value(valid), "\n");

    json_object_update_new(body, details ?: json_object());
    adapter_event(adapter, "output", body);
}

void adapter_say(struct adapter *adapter, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    adapter_say_with(adapter, NULL, text);
}

void adapter_say_error(struct adapter *adapter, struct error *error)
{
    /* The end of the process has its own event, so ERROR_GONE needs no message. */
    if (error && error->code != ERROR_GONE)
        adapter_say(adapter, "%s", error->message);
    error_free(error);
}

void adapter_defer(struct adapter *adapter)
{
    adapter->deferred = json_array();
}

void adapter_release(struct adapter *adapter)
{
    AUTO(json_decref) json_t *events = TAKE(adapter->deferred);
    json_t *event;
    size_t index;

    json_array_foreach (events, index, event)
        send_message(adapter, json_incref(event));
}

struct error *adapter_need_process(const struct adapter *adapter)
{
    return adapter->process
               ? NULL
               : error_new(ERROR_GONE, adapter->run
                                           ? "the program has ended"
                                           : "there is no program yet: launch or attach first");
}

struct error *adapter_need_stop(const struct adapter *adapter)
{
    TRY(adapter_need_process(adapter));
    return adapter->process->is_stopped
               ? NULL
               : error_new(ERROR_INVALID, "the program is running; pause it first");
}
