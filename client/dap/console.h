/* The debug console's commands. Anything else that is typed there is an expression. */
#pragma once

#include "client/dap/adapter.h"

bool console_is_command(const char *text);
/* `frame` may be NULL. */
MUST_USE struct error *console_run(struct request *request, struct held_frame *frame,
                                   const char *text);
