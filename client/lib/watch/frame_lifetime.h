/* Finds the call whose frame contains watched bytes, so that the watch can end when that call does.
 * For the library's own use. */
#pragma once

#include "client/lib/target/internal_breakpoint.h"
#include "client/lib/watch/watch_types.h"

/* Searches from `frame` outwards, and sets `*exit` to a breakpoint at that call's return. Returns
 * false if the bytes are not on the stack. `is_variable` says that they were named as a variable,
 * and not through a pointer. */
bool frame_find_exit(struct process *process, const struct thread_frame *frame, uint64_t address,
                     bool is_variable, struct internal_breakpoint *exit);

/* Whether a hit proves that the call has ended without returning, as after longjmp or an exception:
 * another frame now lies where it was. */
bool frame_was_left(struct process *process, const struct internal_breakpoint *exit,
                    const struct hit_event *record);
