/* Sends the standard output and error of a launched program to the editor, as `output` events. */
#pragma once

#include "client/dap/adapter.h"

/* Sets `*stdio` to the program's three standard descriptors. The caller closes them. */
MUST_USE struct error *program_output_open(struct adapter *adapter, struct fd_list *stdio);
/* Reads once, and sends what it got. Returns false if there was nothing to read. */
bool program_output_pass(struct adapter *adapter, bool is_stderr);
/* Sends what the program has written so far. */
void program_output_drain(struct adapter *adapter);
void program_output_close(struct adapter *adapter);
