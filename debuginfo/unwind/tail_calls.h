/* The functions that have left a stack by jumping to another. */
#pragma once

#include "debuginfo/unwind/unwind.h"

enum { MAX_TAIL_CALLS = 6 };

struct tail_calls {
    size_t count;
    struct stack_frame frames[MAX_TAIL_CALLS]; /* outermost first */
};

/* Those that must have been made between the call that returns to `return_address` and the function
 * at `pc`. The list stops where more than one way may lead on. */
void tail_calls_between(struct address_space *space, uint64_t return_address, uint64_t pc,
                        struct tail_calls *calls);

/* Whether the function at `pc` may have been entered anew, by way of its own tail calls. */
bool tail_calls_may_come_back(struct address_space *space, uint64_t pc);

/* Whether the call that returns to `return_address` names the function at `pc`. */
bool call_went_straight_to(struct address_space *space, uint64_t return_address, uint64_t pc);
