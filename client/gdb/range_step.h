/* Speeds up gdb's range steps (vCont's `r`). If the range holds a loop, the thread runs to
 * breakpoints on its exits and is not single-stepped. The debugger sees an ordinary step. */
#pragma once

#include "client/lib/target/internal_breakpoint.h"

/* Initialise it with zeros. */
struct range_step {
    struct breakpoint_set at_exits;
    /* How many range steps there have been since the last stop that the user saw, and the addresses
     * that they covered. */
    unsigned streak;
    uint64_t streak_start, streak_end;
};

/* If the range of `action` holds a loop, sets the breakpoints and turns it into a plain
 * resume. `code` is the process's memory without breakpoints, and `pc` is the thread's. */
void range_step_begin(struct range_step *range_step, struct process *process,
                      const struct memory *code, uint64_t pc, struct thread_action *action);
/* Removes the breakpoints. Call it at the process's next stop, whatever its cause. If one of them
 * caused `stop`, that becomes the end of a step. */
void range_step_end(struct range_step *range_step, struct process *process,
                    struct stop_event *stop);
