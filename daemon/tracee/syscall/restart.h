/* Repeats the system calls that a stop of ours, or a signal that the program ignores, has
 * interrupted. In an untraced program they would have gone on. */
#pragma once

#include "daemon/tracee/thread/thread.h"

/* Call at a stop that may have interrupted a call. Arranges for it to be repeated or completed. */
void restart_if_cut_short(struct thread *thread);
/* Does the same for a call that `is_in_doubt`, once no signal handler has turned out to have
 * ended it. */
void restart_doubted_call(struct thread *thread);
/* Call when a thread has taken a signal that may have woken another one. If that has stopped first,
 * nothing has shown that its call was interrupted. */
void restart_after_shared_signal(struct tracee *tracee);
/* Whether the thread is entering a call that the kernel might not restart by itself. */
bool restart_is_needed_if_interrupted(const struct thread *thread);
/* Call before resuming the thread. If it is to run a signal handler, that interrupts the call as it
 * would untraced, and the repetition is cancelled. */
void restart_before_signal(struct thread *thread);
/* Call when the thread enters a call. Reads it into `thread->call`, and notes when it began. */
void restart_after_entry(struct thread *thread);
/* Call before resuming the thread without stops at calls. */
void restart_before_unseen_calls(struct thread *thread);
/* Call at each call's exit. Sets `thread->restart.unblocked_by_call`. */
void restart_note_mask_of_call(struct thread *thread);
