/* Passes a signal on to the thread that would have run its handler in an untraced process.
 *
 * The kernel gives a signal for the whole process to its addressee, if that has not blocked it. So
 * a program can count on the handler to end the main thread's wait. But a thread that we resume
 * takes any signal that is queued, and the kernel passes over an addressee that is in a stop. */
#pragma once

#include "daemon/tracee/thread/tracee.h"

/* If the thread has stopped for a signal that was meant for another, returns that one. */
struct thread *signal_find_addressee(const struct thread *thread);
/* Unless the addressee cannot take the signal, this sends it there, and turns the thread's stop
 * into STOP_PAUSED. It may stop the other threads. */
void signal_forward(struct thread *thread, struct thread *addressee);
