/* Opens perf events that write records to rings, for the worker to read. Their main use is to
 * record the code that a process maps, so that a hit's frames can be named even if the library or
 * the process is gone a moment later. */
#pragma once

#include <linux/perf_event.h>

#include "base/array.h"
#include "daemon/broker/quota.h"

struct event_ring {
    int event;
    void *mapping;
};

struct ring_events {
    UT_array *rings;  /* one for each CPU, since an inherited event can be mapped only that way */
    UT_array *events; /* the descriptors, those of the rings too */
    bool complete;    /* every thread is followed */
    int refusal;      /* the errno of an event that a live thread could not have, or 0 */
    struct quota_usage descriptors;
};

/* Follows the mappings of the process of `dir` or, if that is -1, the mappings, forks and exits of
 * every process. This never fails: if an event cannot be opened, the result is not `complete`, and
 * the worker reads /proc instead. */
struct ring_events *ring_events_for_mappings(int dir, struct quota_account account);

/* Says which events to open on each thread and CPU. `most` limits threads times CPUs. */
struct ring_event_set {
    const struct perf_event_attr *kinds;
    size_t kind_count, most;
};

struct ring_events *ring_events_open(int dir, struct quota_account account,
                                     const struct ring_event_set *set);
void ring_events_free(struct ring_events *events);
