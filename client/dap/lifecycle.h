/* The start and the end of the program that is debugged. */
#pragma once

#include "client/dap/adapter.h"

/* Finishes the launch that waits for a terminal, if there is one. `error` is NULL if the terminal
 * has opened; the function takes ownership of it. */
void lifecycle_take_terminal(struct adapter *adapter, struct error *error);
/* Handles the daemon's events. Call it when the session's descriptor is readable. */
void lifecycle_dispatch(struct adapter *adapter);
/* Kills a program that was launched, or detaches from one that was attached to. */
void lifecycle_end(struct adapter *adapter);
