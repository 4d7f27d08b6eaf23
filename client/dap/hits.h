/* Decides what the hits of the editor's breakpoints lead to: a count, a console line, or a stop. */
#pragma once

#include "client/dap/breakpoints.h"

/* The session's `hit` handler. */
void hits_take(void *context, const struct hit *hit);
/* Counts and logs the hits of a stopped thread, and returns whether it should stay stopped. If so,
 * it sets the reason and more fields for the `stopped` event. The caller owns `*details`. */
bool hits_should_stop(struct adapter *adapter, pid_t tid, const char **reason, json_t **details);
/* Makes the thread skip the breakpoints at its pc once. Call it before the thread is resumed. */
void hits_skip_at_pc(struct adapter *adapter, pid_t tid);
