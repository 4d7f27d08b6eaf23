/* Stops and resumes the program. */
#pragma once

#include "client/dap/adapter.h"

/* The session's `stop` handler. */
void running_take_stop(void *context, const struct stop *stop);
/* Lets the program start. Call it once the editor has set its breakpoints. */
MUST_USE struct error *running_start(struct adapter *adapter, bool stops_on_entry);
/* Sends a `continued` event, for requests such as restart that do not imply one. */
void running_send_continued(struct adapter *adapter);
/* Discards the step and the stop of a process that has ended or is being detached. */
void running_reset(struct adapter *adapter);
