/* Finds the functions that are missing from a stack because they made a tail call. */
#pragma once

#include "debuginfo/unwind/unwind.h"

enum { MAX_TAIL_CALLS = 6 };

struct tail_calls {
    size_t count;
    struct stack_frame frames[MAX_TAIL_CALLS]; /* outermost first */
};

/* Lists the tail calls that must have been made between the call that returns to `return_address`
 * and the function at `pc`. The list ends where more than one tail call could be the next. */
void tail_calls_between(struct address_space *space, uint64_t return_address, uint64_t pc,
                        struct tail_calls *calls);

/* Whether the function at `pc` can be entered again through its own tail calls. */
bool tail_calls_may_come_back(struct address_space *space, uint64_t pc);

/* Whether the call that returns to `return_address` calls the function at `pc` directly. */
bool call_went_straight_to(struct address_space *space, uint64_t return_address, uint64_t pc);
