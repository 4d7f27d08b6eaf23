/* The program's own arrangements for SIGTRAP. When a breakpoint, a slot or a step raises that
 * signal in a thread that blocks or ignores it, the kernel unblocks it and takes its handler away.
 */
#pragma once

#include "daemon/tracee/thread/tracee.h"

/* Call before traps are set in a process whose sleeping threads have been left alone. */
void sigtrap_expect(struct tracee *tracee);
/* For a thread that is about to go on, and may run into a trap of ours: notes what is to be kept,
 * and puts back what its last trap has taken. False if the thread has been killed meanwhile. */
bool sigtrap_restore(struct thread *thread);
/* For a thread that is about to go on. If it is to get a SIGTRAP, or makes a call that reads, sets
 * or copies the action, this stops the other threads and puts the action right. They must then stay
 * stopped: see sigtrap_allows_resume. False if that has brought stops to handle first. */
bool sigtrap_protect_action(struct thread *thread);
/* False while another thread depends on the action. */
bool sigtrap_allows_resume(const struct thread *thread);
