/* System calls that a stop of ours, or a signal that the program ignores, has cut short. Untraced,
 * they would have gone on, so they are made to. */
#pragma once

#include "daemon/tracee/thread/thread.h"

/* At a stop that may have ended a call. */
void restart_if_cut_short(struct thread *thread);
/* Whether the thread is entering a call that the kernel would not restart by itself. */
bool restart_is_needed_if_interrupted(const struct thread *thread);
/* A handler ends the call after all. The thread is about to go on. */
void restart_before_signal(struct thread *thread);
void restart_after_entry(struct thread *thread);
