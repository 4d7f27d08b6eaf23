/* Goes back to following the system calls of a thread that was busy and has fallen asleep.
 *
 * Even an ignored signal would wake that thread. Unless we know its call, a timeout would then
 * start again, control data would be lost, and another thread could take the signal and leave it
 * with EINTR. */
#pragma once

#include "base/clock.h"
#include "daemon/tracee/thread/tracer.h"

/* A thread is idle if two looks that are this far apart find it in the same wait. */
#define IDLE_LOOK_INTERVAL (25 * MILLISECOND)

/* Looks at each thread whose calls neither we nor BPF follow, and interrupts those that are idle.
 * Returns the ns until the next look, or 0 if no thread needs one. */
uint64_t idle_threads_interrupt(const struct tracer *tracer);
