/* The frames of stopped threads, and the numbers by which the editor refers to frames and
 * variables. All that these functions return is valid until frame_refs_forget. */
#pragma once

#include "client/dap/adapter.h"

void frame_refs_init(struct stopped *stopped);
/* Discards all that belongs to the current stop. Call it before the program runs. */
void frame_refs_forget(struct stopped *stopped);
void frame_refs_done(struct stopped *stopped);

/* Returns NULL if there is no such thread, or if it is running. */
struct backtrace *frame_refs_backtrace(struct adapter *adapter, pid_t tid);
/* Where inlined calls start at the thread's pc, shows the thread as still in their caller: the
 * caller called `function`, or if that is NULL, the one on `line`. */
void frame_refs_hide_calls(struct adapter *adapter, pid_t tid, const char *function, unsigned line);
/* If `frame` is NULL, only globals are in scope. */
struct scope frame_refs_scope(const struct adapter *adapter, const struct stopped_frame *frame);
NEVER_NULL struct inspection *frame_refs_inspection(struct adapter *adapter,
                                                    struct stopped_frame *frame);

/* Returns a new number that stands for `handle`. */
int handle_new(struct adapter *adapter, struct handle handle);
/* Looks up the number in the request's argument `key`. If that is missing, `*handle` is all
 * zero. */
MUST_USE struct error *handle_take(const struct request *request, const char *key,
                                   struct handle *handle);
