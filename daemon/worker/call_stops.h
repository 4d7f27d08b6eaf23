/* Limits the stops at system calls for watches with `userOnly`, and tells other clients when those
 * stops take most of a process's time.
 *
 * An x86 slot shows only the new value, so `old` is certain only if every call since the last hit
 * was followed. A process with such watches therefore has a small budget of calls to follow. A
 * thread that exceeds it runs without stops until its next hit, which is uncertain. */
#pragma once

#include "daemon/engine/target.h"

struct call_stops {
    size_t user_only_watches;
    uint64_t budget_used_until;
    /* The stops since `window_start`: their number, their estimated cost, and the time between. */
    uint64_t window_start, count, cost, elapsed;
    uint64_t last_stop, last_gap;
    bool has_told_cost;
};

/* Call before resuming a thread. `is_wanted` says whether an engine wants it to stop at its system
 * calls. Returns whether it shall. */
bool call_stops_decide(struct call_stops *stops, struct target *target, struct thread *thread,
                       bool is_wanted);
