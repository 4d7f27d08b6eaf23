/* Limits the stops at system calls where they are useful but not needed, and tells the client when
 * those that are needed take most of a process's time.
 *
 * Following a call hides the tracing better. For a watch with `userOnly` it also keeps `old`
 * certain, since an x86 slot shows only the new value. So a process has a small budget of calls to
 * follow. A thread that exceeds it runs without such stops until it stops for another reason,
 * provided that BPF follows its calls (see bpf_following.h) or the client has chosen `userOnly`. */
#pragma once

#include "daemon/engine/target.h"

struct attachment;

/* A stretch of time: the worker's and the target's clocks at its start, and the stops since. */
struct stop_window {
    uint64_t start, cpu_time, cpu_wait, target_cpu_time;
    uint64_t call_stops, other_stops;
};

struct call_stops {
    size_t user_only_watches;
    uint64_t budget_used_until;
    uint64_t stops_over_budget;
    struct stop_window window;
    bool is_bpf_denied, has_told_cost;
};

/* Call before resuming a thread. `is_wanted` says whether an engine wants it to stop at its system
 * calls. Returns whether it shall. */
bool call_stops_decide(struct attachment *process, struct thread *thread, bool is_wanted);
/* Call after detaching from a process with FOLLOWING_GRANTED. */
void call_stops_end_bpf_following(const struct target *target);
