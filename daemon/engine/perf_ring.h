/* The worker's end of one of the broker's perf rings. */
#pragma once

#include <linux/perf_event.h>

#include "daemon/engine/target.h"

struct ring {
    struct source *source;
    struct perf_event_mmap_page *page;
};

/* Asks for ring number `index` by `operation`, and appends it to `rings`. `*complete` is whether
 * it sees every thread. */
MUST_USE struct error *ring_open(const struct target *target, enum broker_operation operation,
                                 uint32_t index, source_callback *on_wake, void *context,
                                 UT_array *rings, bool *complete);
/* Closes them, and frees the array. */
void rings_free(UT_array *rings);

/* Visits and removes the records that are there. Returns how many bytes of the ring were free. */
size_t ring_read(const struct ring *ring,
                 void (*visit)(const struct perf_event_header *record, void *context),
                 void *context);
