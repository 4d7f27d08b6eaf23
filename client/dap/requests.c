/* Checks each message from the editor, and calls the handler of its request. */
#include "client/dap/requests.h"

#include "client/dap/lifecycle.h"

static const struct {
    const char *command;
    request_handler *handle;
} handlers[] = {
    {"initialize", on_initialize},
    {"launch", on_launch},
    {"attach", on_attach},
    {"configurationDone", on_configuration_done},
    {"restart", on_restart},
    {"terminate", on_terminate},
    {"disconnect", on_disconnect},
    {"continue", on_continue},
    {"next", on_next},
    {"stepIn", on_step_in},
    {"stepOut", on_step_out},
    {"pause", on_pause},
    {"setExceptionBreakpoints", on_set_exception_breakpoints},
    {"exceptionInfo", on_exception_info},
    {"setBreakpoints", on_set_breakpoints},
    {"setFunctionBreakpoints", on_set_function_breakpoints},
    {"setInstructionBreakpoints", on_set_instruction_breakpoints},
    {"setDataBreakpoints", on_set_data_breakpoints},
    {"dataBreakpointInfo", on_data_breakpoint_info},
    {"threads", on_threads},
    {"stackTrace", on_stack_trace},
    {"scopes", on_scopes},
    {"modules", on_modules},
    {"source", on_source},
    {"variables", on_variables},
    {"setVariable", on_set_variable},
    {"evaluate", on_evaluate},
    {"setExpression", on_set_expression},
    {"readMemory", on_read_memory},
    {"writeMemory", on_write_memory},
    {"disassemble", on_disassemble},
};

static struct error *handle(struct request *request)
{
    const char *type, *command;
    json_int_t sequence;

    TRY(json_take(request->message, "{sssssI}", "type", &type, "command", &command, "seq",
                  &sequence));
    if (strcmp(type, "request") != 0)
        return error_new(ERROR_INVALID, "a message of type %s was not expected", type);
    /* Editors send null for arguments that they leave out. Only in `env` does null have a
     * meaning. */
    json_drop_nulls(request->message, "env");
    /* Neovim's Lua sends an empty object as an empty array. */
    json_t *arguments = json_object_get(request->message, "arguments");
    if (!arguments || (json_is_array(arguments) && !json_array_size(arguments)))
        json_object_set_new(request->message, "arguments", json_object());
    request->arguments = json_object_get(request->message, "arguments");
    if (!json_is_object(request->arguments))
        return error_new(ERROR_INVALID, "the arguments of a request must be an object");
    for (size_t i = 0; i < COUNT_OF(handlers); i++)
        if (!strcmp(command, handlers[i].command))
            return handlers[i].handle(request);
    return error_new(ERROR_UNSUPPORTED, "the request %s is not supported", command);
}

void requests_take(struct adapter *adapter, json_t *message)
{
    struct request request = {adapter, .message = message};

    /* A response can only be to runInTerminal, the one request that we send. */
    if (!strcmp(json_string_value(json_object_get(message, "type")) ?: "", "response")) {
        if (!json_is_true(json_object_get(message, "success")))
            lifecycle_take_terminal(
                adapter, error_new(ERROR_FAILED, "the editor could not open a terminal: %s",
                                   json_string_value(json_object_get(message, "message"))
                                       ?: "it gave no reason"));
        return;
    }
    adapter_defer(adapter);
    struct error *error = handle(&request);
    if (adapter->waiting_launch != message)
        adapter_respond(adapter, message, request.body, error);
    adapter_release(adapter);
}
