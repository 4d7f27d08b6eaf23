/* Waits for traced threads, and turns each wait status into a typed stop in the tracer's queue.
 * Every wait of the worker goes through here. */
#pragma once

#include "daemon/tracee/thread/tracee.h"

/* Queues the stops that have happened, without blocking. False if the queue is empty. */
bool tracer_collect(struct tracer *tracer);
/* The same, but it never leaves any for later. */
void tracer_collect_all(struct tracer *tracer);
/* The same if `expects_stop` is set, but waits a moment for that stop, which is cheaper than a trip
 * through the event loop. False if none came. */
bool tracer_collect_expected(struct tracer *tracer);
/* Blocks until one more thread has stopped or exited. */
void tracer_wait(struct tracer *tracer);
/* The same, but it returns false if that takes longer than `time` ns, which is below a second.
 * Unless `tid` is 0 it waits only for that thread, which spares the kernel a look at every other.
 */
bool tracer_wait_at_most(struct tracer *tracer, pid_t tid, uint64_t time);
