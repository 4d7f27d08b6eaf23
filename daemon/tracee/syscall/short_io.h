/* Completes a blocking write, a recv with MSG_WAITALL, or a read of random bytes, that tracing has
 * made return short. The thread moves the rest by further calls that we set up, called parts.
 *
 * At every stop outside a part, the registers show the program's own call and the count so far. So
 * a signal handler or a debugger finds nothing worse than a short count. */
#pragma once

#include "daemon/tracee/thread/thread.h"

/* A quick test of whether a call with this number and result may have been cut short. */
bool short_io_may_be_short(const struct tracee *tracee, long number, int64_t result);
/* Whether bytes are left to move after the call has moved `done` of them. */
bool short_io_exists(const struct thread *thread, const struct system_call *call, uint64_t done);
/* Marks the rest as due, unless the call would have returned short untraced too. */
void short_io_begin(struct thread *thread, const struct system_call *call, uint64_t done);

/* Call before resuming the thread: sets its registers up for the next part, if one is due. */
void short_io_load(struct thread *thread);
/* Call at its next stop: undoes that, unless the thread is entering the part. */
void short_io_unload(struct thread *thread);
/* Call when the thread leaves a part: adds its count to the sum, and decides on another. */
void short_io_add_part(struct thread *thread);
/* If the thread is leaving a part, puts the program's own call and stack back. */
void short_io_show(struct thread *thread);
/* The result of the call that the thread is really leaving. `shown` is the result in its registers,
 * which after a part is the sum. */
int64_t short_io_own_result(const struct thread *thread, int64_t shown);
