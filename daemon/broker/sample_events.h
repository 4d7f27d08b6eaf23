/* Opens the perf events behind `debugdctl profile`. They sample only a process's user code. */
#pragma once

#include "daemon/broker/authorized_target.h"

/* Replaces the target's sampling events. With `precisely` they sample loads and stores, and
 * otherwise CPU time. `*rings` gets the number of perf rings. */
MUST_USE struct error *sample_events_open(struct authorized_target *target, bool precisely,
                                          uint64_t *rings);
