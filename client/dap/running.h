/* Stopping and resuming. */
#pragma once

#include "client/dap/adapter.h"

/* The session's handler. */
void running_take_stop(void *context, const struct stop *stop);
/* Once the editor has set its breakpoints. */
MUST_USE struct error *running_start(struct adapter *adapter, bool stops_on_entry);
/* For a request that ends a stop, but from which the editor cannot tell so. */
void running_tell_continued(struct adapter *adapter);
/* Forgets all that belongs to one process. */
void running_reset(struct adapter *adapter);
