/* Keeps the deadline of select, pselect and ppoll.
 *
 * When one of these is woken, the kernel writes the time that is left into the program's timeout,
 * and restarts the call with that. So the time for which the thread is stopped would not count. */
#pragma once

#include "daemon/tracee/thread/tracee.h"

/* Call at a stop that may have interrupted a call, unless we are going to repeat that. */
void countdown_note_stop(struct thread *thread);
/* Call when the thread enters a call. If that is the restart of one of these, it takes the time of
 * the stops off the timeout. */
void countdown_after_entry(struct thread *thread);

/* If the timeout is read-only, the kernel fails the call with EINTR instead. It then gets a
 * deadline like any call that we repeat: see timeout.h. */

/* In ns; 0 if it has none, or is another call. */
uint64_t countdown_read_timeout(const struct tracee *tracee, const struct system_call *call);
/* Call when we end a call at its deadline. A select that times out leaves no descriptor set. */
void countdown_empty_sets(struct thread *thread);
