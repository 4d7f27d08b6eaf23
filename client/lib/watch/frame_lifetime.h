/* Which call's frame holds some bytes, and where that call returns. For the library's own use. */
#pragma once

#include "client/lib/target/internal_breakpoint.h"
#include "client/lib/watch/watch_types.h"

/* Looks from `frame` outwards. `is_variable` says that the bytes were named as a variable and not
 * through a pointer. False if they are not on the stack. */
bool frame_find_exit(struct process *process, const struct thread_frame *frame, uint64_t address,
                     bool is_variable, struct internal_breakpoint *exit);

/* Whether a hit proves that the call is over without having returned, as after longjmp or an
 * exception: another frame now lies where it was. */
bool frame_was_left(struct process *process, const struct internal_breakpoint *exit,
                    const struct hit_event *record);
