/* Restores the program's action and mask for SIGTRAP. When a breakpoint, a slot or a step raises
 * that signal in a thread that blocks or ignores it, the kernel unblocks it and resets its
 * action. */
#pragma once

#include "daemon/tracee/thread/tracee.h"

/* Call before resuming a thread that may run into a trap of ours. Saves the action, and restores
 * what the last trap has reset. False if that has brought stops to handle first. */
bool sigtrap_restore(struct thread *thread);
/* Call before resuming a thread. If it is to get a SIGTRAP, or makes a call that reads, sets or
 * copies the action, this stops the other threads and restores the action. They must then stay
 * stopped: see sigtrap_allows_resume. False if that has brought stops to handle first. */
bool sigtrap_protect_action(struct thread *thread);
/* Whether the thread may be resumed, which it may not while another depends on the action. */
bool sigtrap_allows_resume(const struct thread *thread);
