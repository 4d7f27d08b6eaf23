/* Makes a struct crash from what the daemon says of a live process. The caller frees the result
 * with crash_free. */
#pragma once

#include "client/lib/analysis/crash.h"
#include "client/lib/target/process.h"

/* For a thread that is held at STOPPED_AT_CRASH or STOPPED_BY_SIGNAL. */
NEVER_NULL struct crash *crash_from_stop(struct process *process, const struct stop_event *stop);
/* For an EVENT_CRASH record. The process may be gone already. */
NEVER_NULL struct crash *crash_from_record(struct process *process, const struct hit_event *record);
