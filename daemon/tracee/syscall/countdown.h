/* Keeps the deadline of select, pselect and ppoll.
 *
 * When one of these is woken, the kernel writes the time that is left into the program's timeout,
 * and restarts the call with that. So the time for which the thread is stopped would not count. */
#pragma once

#include "daemon/tracee/thread/thread.h"

/* Call at a stop that may have interrupted a call, unless we are going to repeat that. */
void countdown_note_stop(struct thread *thread);
/* Call when the thread enters a call. If that is the restart of one of these, it takes the time of
 * the stops off the timeout. */
void countdown_after_entry(struct thread *thread);
