/* Decides whether a transfer's short count is the doing of tracing. `done` is as in transfer.h. */
#pragma once

#include "daemon/tracee/thread/tracee.h"

/* Call before looking for a part. Sets `thread->restart.minimum`. */
void short_count_note_minimum(struct thread *thread, const struct system_call *call, uint64_t done);
/* Whether the call would have gone on if no signal or stop had ended it. */
bool short_count_is_ours(struct thread *thread, const struct system_call *call, uint64_t done);
