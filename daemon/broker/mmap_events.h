/* Perf events that record the code which a process maps, so that a hit's frames can be named even
 * when the library, or the whole process, is gone a moment later. */
#pragma once

#include <linux/perf_event.h>

#include "base/array.h"
#include "daemon/broker/quota.h"

struct tracker_ring {
    int event;
    void *mapping;
};

struct trackers {
    UT_array *rings;  /* one for each CPU: the kernel maps no inherited event otherwise */
    UT_array *events; /* the descriptors, those of the rings too */
    bool complete;    /* every thread is followed */
    int refusal;      /* the errno of an event that a live thread could not have, or 0 */
    struct quota_usage descriptors;
};

/* What cannot be had leaves it incomplete; the worker then reads /proc instead. A `dir` of -1
 * means every process, and their births and ends too. */
struct trackers *trackers_new(int dir, struct quota_account account);

/* The same for other events: each of these on each thread and CPU, up to `most` threads times CPUs.
 */
struct tracked {
    const struct perf_event_attr *kinds;
    size_t kind_count, most;
};

struct trackers *trackers_open(int dir, struct quota_account account,
                               const struct tracked *tracked);
void trackers_free(struct trackers *trackers);
