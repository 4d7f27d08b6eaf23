/* Works out when a thread fell asleep in a call whose entry we did not see.
 *
 * The kernel does not tell how much of a timeout is left. But /proc/PID/task/TID/sched has the time
 * at which a thread last ran, until it runs again. */
#pragma once

#include "daemon/tracee/thread/thread.h"

/* Call before a sleeping thread is interrupted. */
void sleep_time_note(struct thread *thread);
/* Call at the stop that follows. Returns when the thread fell asleep in `call` or a little later,
 * and the present time if that is unknown. */
uint64_t sleep_time_began(const struct thread *thread, const struct system_call *call);
