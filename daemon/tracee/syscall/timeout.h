/* The timeouts of repeated calls. The kernel would start each anew, and signals that come more
 * often would keep it from ever running out. So we end such a call when its time is up. */
#pragma once

#include "daemon/tracee/thread/tracer.h"

/* Works out the deadline of `thread->restart.call`, if it has one. */
void timeout_find(struct thread *thread);
/* For a thread that goes into its call. */
void timeout_announce(const struct thread *thread);
/* Interrupts the calls whose time is up. Returns how long it is until the next, in ns, or 0. */
uint64_t timeouts_enforce(struct tracer *tracer);
/* If the time of the interrupted call is up, gives it the result that says so. */
bool timeout_ends_call(struct thread *thread);

/* SO_RCVTIMEO or SO_SNDTIMEO, in ns; 0 if there is none. */
uint64_t socket_timeout(int socket, int option);
