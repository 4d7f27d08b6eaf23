/* Threads' frames, and the numbers by which the editor refers to frames and variables. */
#pragma once

#include "client/dap/adapter.h"

void frame_refs_init(struct stopped *stopped);
/* Before the program runs. */
void frame_refs_forget(struct stopped *stopped);
void frame_refs_done(struct stopped *stopped);

/* NULL if there is no such thread, or if it is not held. */
struct backtrace *frames_backtrace(struct adapter *adapter, pid_t tid);
/* Shows the thread as in the caller of inlined calls that start at its pc, if that is the caller of
 * this name or on this line. */
void frames_hide_calls(struct adapter *adapter, pid_t tid, const char *function, unsigned line);
/* With no frame, only globals are in scope. */
struct scope frames_scope(const struct adapter *adapter, const struct held_frame *frame);
NEVER_NULL struct inspection *frames_inspection(struct adapter *adapter, struct held_frame *frame);

int handle_new(struct adapter *adapter, struct handle handle);
/* The one that the argument `key` names. Without that argument, `*handle` is all zero. */
MUST_USE struct error *handle_take(const struct request *request, const char *key,
                                   struct handle *handle);
