/* The debugger's watchpoints that an instruction has triggered. A stop reply can name only one
 * address, so the others are reported one by one when the debugger next resumes the thread. */
#pragma once

#include "client/gdb/z_packets.h"

struct watch_stop {
    pid_t tid;
    uint32_t watch;
    struct z_point_key key; /* identifies the watchpoint even if the debugger inserts it again */
    bool matters;           /* a read for a read watchpoint, or a change for a write watchpoint */
    bool has_stopped;       /* the daemon has reported the thread's stop */
};

/* In these functions, `stops` is a process's array of struct watch_stop, and `points` its table of
 * breakpoints and watchpoints. */

/* Records a hit, if it is of one of `points`. A write by the kernel causes no stop, so the first
 * one is reported on `console` instead. */
void watch_stops_take_hit(UT_array *stops, struct z_point *points, const struct process *process,
                          const struct hit_event *record, UT_string *console);
/* Call it when a thread has stopped for `watch`. Returns false if the access does not matter. */
bool watch_stops_take_stop(UT_array *stops, pid_t tid, uint32_t watch);
/* A watchpoint that the thread has triggered and that is still to be reported, or NULL. */
const struct z_point *watch_stops_next(const UT_array *stops, struct z_point *points, pid_t tid);
/* Marks every watchpoint that covers `address` as reported, since the debugger checks them all. */
void watch_stops_mark_reported(UT_array *stops, pid_t tid, uint64_t address);
/* Drops the thread's entries. Call it when the thread runs again, or its pc is changed. */
void watch_stops_forget(UT_array *stops, struct z_point *points, pid_t tid);
