/* Enforces the timeouts of system calls that we have made the thread repeat.
 *
 * The kernel starts a timeout again at each repetition, so frequent ignored signals would keep it
 * from ever running out. We therefore end such a call ourselves at its first deadline. */
#pragma once

#include "daemon/tracee/thread/tracer.h"

/* A quick test of whether a call with this number can have a timeout. */
bool call_may_have_timeout(const struct tracee *tracee, long number);
/* Whether the call has a timeout that a repetition would start again. */
bool call_has_timeout(const struct thread *thread, const struct system_call *call);
/* Sets `thread->restart.deadline`, if the call that is being repeated has a timeout. */
void timeout_find(struct thread *thread);
/* Call when the thread is resumed into its call, so that the tracer wakes at the deadline. */
void timeout_announce(const struct thread *thread);
/* Interrupts the calls whose time is up. Returns the ns until the next deadline, or 0 if there is
 * none. */
uint64_t timeouts_enforce(struct tracer *tracer);
/* If the deadline of the interrupted call has passed, gives the call the result of a timeout and
 * returns true. */
bool timeout_ends_call(struct thread *thread);
/* Call before detaching, after which no deadline can be enforced. Where that is safe, the call is
 * repeated with only the time that it has left. */
void timeout_shorten(struct thread *thread);

/* The socket's SO_RCVTIMEO or SO_SNDTIMEO, in ns; 0 if it has none. */
uint64_t socket_timeout(int socket, int option);
