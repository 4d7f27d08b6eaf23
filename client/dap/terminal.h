/* Running the program in the editor's terminal. What the editor starts there is a second
 * debugd-dap, which lends us its standard descriptors. So the program is our child as in any
 * launch, and a restart keeps the terminal. */
#pragma once

#include "client/dap/adapter.h"

/* Asks the editor. `terminal.listener` becomes readable when the lender has started. */
MUST_USE struct error *terminal_request(struct adapter *adapter, bool is_external,
                                        const char *title);
MUST_USE struct error *terminal_accept(struct terminal *terminal);
/* When `terminal->link` is readable. `process` may be NULL. */
void terminal_pass_signal(struct terminal *terminal, const struct process *process);
void terminal_close(struct terminal *terminal);

/* The lender's whole life. It passes on the signals of the terminal, such as Ctrl-C. */
MUST_USE struct error *terminal_lend(const char *socket);
