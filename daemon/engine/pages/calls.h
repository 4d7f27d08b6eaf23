/* Seeing system calls through, though the kernel cannot touch a closed page either. */
#pragma once

#include "daemon/engine/pages/guard.h"

/* For a thread that is about to go on into a call. With `is_stepped` that is a client's step. False
 * if it can just be resumed. */
bool call_escort(struct guard *guard, struct ward *ward, bool is_stepped);
/* Reports what the call did, once the thread has left it or has ended in it. */
void call_finish(struct guard *guard, struct ward *ward);
/* Closes the pages of calls that have gone to sleep, and no longer need them. */
void calls_check_settled(struct guard *guard);

/* For a thread that waits for its vfork child, which runs untraced in the same memory. */
void call_adopt_vfork(struct guard *guard, struct ward *ward);
/* Has an interrupted call start again without our copies of its buffers. */
void call_abandon(struct guard *guard, struct ward *ward);

void call_note_fault_action(struct guard *guard, struct ward *ward);
