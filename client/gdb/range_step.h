/* A range step through a loop, made by running to breakpoints of the server's own. The debugger
 * sees an ordinary step. */
#pragma once

#include "client/lib/target/internal_breakpoint.h"

/* It starts zeroed. */
struct range_step {
    struct breakpoint_set at_exits;
    /* The range steps that have followed one another with no stop that the user saw. */
    unsigned streak;
    uint64_t streak_start, streak_end;
};

struct inferior;

/* Where that is quicker, turns a range step into a plain run. */
void range_step_begin(struct inferior *inferior, struct thread_action *action);
/* At the process's next stop, whatever its cause. */
void range_step_end(struct inferior *inferior);
