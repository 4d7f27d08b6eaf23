/* Maps and reads, in the worker, the ring buffers of perf events that the broker has opened. */
#pragma once

#include <linux/perf_event.h>

#include "daemon/engine/target.h"

struct ring {
    struct source *source;
    struct perf_event_mmap_page *page;
};

/* Asks the broker for ring number `index`, using `operation`, and appends it to `rings`. `on_wake`
 * is called when it has records. `*complete` tells whether the events cover every thread. */
MUST_USE struct error *ring_open(const struct target *target, enum broker_operation operation,
                                 uint32_t index, source_callback *on_wake, void *context,
                                 UT_array *rings, bool *complete);
/* Unmaps and closes the rings, and frees the array. */
void rings_free(UT_array *rings);

/* Passes each waiting record to `visit`, and removes it. Returns how many bytes of the ring were
 * free beforehand. */
size_t ring_read(const struct ring *ring,
                 void (*visit)(const struct perf_event_header *record, void *context),
                 void *context);
