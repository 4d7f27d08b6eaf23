/* A launched program's output, as events. */
#pragma once

#include "client/dap/adapter.h"

/* Sets `*stdio` to three descriptors for the program. */
MUST_USE struct error *output_open(struct adapter *adapter, struct fd_list *stdio);
/* Sends one piece. False if none was waiting. */
bool output_pass(struct adapter *adapter, bool is_stderr);
/* Sends what the program has written so far. */
void output_drain(struct adapter *adapter);
void output_close(struct adapter *adapter);
