/* The handlers of DAP requests, listed by the file that defines them. A handler sets the request's
 * `body`, or returns an error. */
#pragma once

#include "client/dap/adapter.h"

/* lifecycle.c */
request_handler on_initialize, on_launch, on_attach, on_configuration_done, on_restart,
    on_terminate, on_disconnect;
/* running.c */
request_handler on_continue, on_next, on_step_in, on_step_out, on_pause,
    on_set_exception_breakpoints, on_exception_info;
/* breakpoints.c */
request_handler on_set_breakpoints, on_set_function_breakpoints, on_set_instruction_breakpoints,
    on_set_data_breakpoints;
/* data.c */
request_handler on_data_breakpoint_info;
/* frame_refs.c */
request_handler on_threads, on_stack_trace, on_scopes;
/* sources.c */
request_handler on_modules, on_source;
/* variables.c */
request_handler on_variables, on_set_variable, on_set_expression;
/* console.c */
request_handler on_evaluate;
/* memory.c */
request_handler on_read_memory, on_write_memory, on_disassemble;

/* Acts on one message from the editor. */
void requests_take(struct adapter *adapter, json_t *message);
