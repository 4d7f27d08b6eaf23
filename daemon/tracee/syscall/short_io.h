/* The rest of a blocking write, or of a recv with MSG_WAITALL, that tracing has cut short. The
 * thread moves it by further calls.
 *
 * At every stop outside those, its registers show the program's own call, and the count so far. So
 * a handler, a debugger or our leaving finds no more than a short count. */
#pragma once

#include "daemon/tracee/thread/thread.h"

/* Whether the call with this number can have a rest. */
bool short_io_may_have(const struct thread *thread, long number);
bool short_io_exists(const struct thread *thread, const struct system_call *call, uint64_t done);
/* Does nothing if the call was not one that waits for its peer. */
void short_io_begin(struct thread *thread, const struct system_call *call, uint64_t done);

/* For a thread that goes on, and one that has stopped again. */
void short_io_load(struct thread *thread);
void short_io_unload(struct thread *thread);
/* The thread is leaving one of the further calls. */
void short_io_add_part(struct thread *thread);
/* Puts the program's own call back in the registers, if that was one of them. */
void short_io_show(struct thread *thread);
/* The result of the call that it is leaving, where the registers have `shown` the sum. */
int64_t short_io_own_result(const struct thread *thread, int64_t shown);
