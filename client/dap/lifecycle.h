/* The start and end of the program. */
#pragma once

#include "client/dap/adapter.h"

/* Goes on with the launch that waits for a terminal, if there is one. Takes over `error`. */
void lifecycle_take_terminal(struct adapter *adapter, struct error *error);
/* When the session's descriptor is readable. */
void lifecycle_dispatch(struct adapter *adapter);
/* Kills a program that was launched, and lets one that was attached to run on. */
void lifecycle_end(struct adapter *adapter);
