/* Runs the program in the editor's terminal. The editor starts a helper there (debugd-dap
 * --terminal), which passes its standard descriptors to the adapter. So the program is still the
 * adapter's child, and a restart keeps the terminal. */
#pragma once

#include "client/dap/adapter.h"

/* Asks the editor to start the helper. When `terminal.listener` is readable, call
 * terminal_accept. */
MUST_USE struct error *terminal_request(struct adapter *adapter, bool is_external,
                                        const char *title);
MUST_USE struct error *terminal_accept(struct terminal *terminal);
/* Forwards a signal from the helper to `process`, which may be NULL. Call it when `terminal->link`
 * is readable. */
void terminal_pass_signal(struct terminal *terminal, const struct process *process);
void terminal_close(struct terminal *terminal);

/* The helper's main function. It passes its descriptors, and then forwards the terminal's signals,
 * such as Ctrl-C, until the adapter hangs up. */
MUST_USE struct error *terminal_run_helper(const char *socket);
