/* Perf events that record the code which a process maps, so that a hit's frames can be named even
 * when the library, or the whole process, is gone a moment later. */
#pragma once

#include "base/array.h"

struct tracker_ring {
    int event;
    void *mapping;
};

struct trackers {
    UT_array *rings;  /* one for each CPU: the kernel maps no inherited event otherwise */
    UT_array *events; /* the descriptors, those of the rings too */
    bool complete;    /* every thread is followed */
};

/* What cannot be had leaves it incomplete; the worker then reads /proc instead. */
struct trackers *trackers_new(int dir);
void trackers_free(struct trackers *trackers);
